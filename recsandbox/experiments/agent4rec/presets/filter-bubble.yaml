study: filter-bubble
data: {path: ml-1m, split: paper}
agents: {knows: train}
training_seeds: 3
recommenders: [mf]
