data: {path: sample}
recommenders: [random, popular, als, multvae, lightgcn]
