data: {path: sample}
recommenders:
  - popular
  - {name: lenskit, use: "lenskit_scorer.py:LensKitScorer", embedding_size: 32, weight: 5, regularization: 50}
