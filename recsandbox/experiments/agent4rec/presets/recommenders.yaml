study: recommenders
data: {path: ml-1m, split: paper}
agents: {knows: train}
training_seeds: 3
recommenders:
  - random
  - {use: popular, head: 500}  # the paper draws from the popular head; its size is our choice
  - mf
  - multvae
  - lightgcn
