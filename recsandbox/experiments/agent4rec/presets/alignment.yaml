study: alignment
data: {path: ml-1m, split: paper}
agents: {knows: train}
