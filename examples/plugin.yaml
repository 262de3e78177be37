data: {path: sample}
agents: {count: 200}
recommenders:
  - popular
  - {name: recent, use: "plugin.py:MostRecent"}
  - {name: towers, use: "two_towers.py:TwoTowers", dim: 32}
