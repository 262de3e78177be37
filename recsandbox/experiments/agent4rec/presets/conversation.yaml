study: conversation
data: {path: sample, split: random, shares: [0.98, 0, 0.02]}  # it only lends attributes and tastes
recommenders: [als]
