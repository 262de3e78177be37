study: ratings
data: {path: ml-1m, split: paper}
agents: {knows: train}
ratings: {per_user: 1000}
