"""The agents against what people did under full or random exposure.

python -m benchmarks.exposure MEASURE [DATA] [develop]

kuairec   Ranking, watch rates and coverage, from a few impressions a user.
pilot     How many impressions a pilot saves on KuaiRec.
kuairand  Lifts against random exposure, and prediction of the feed's last fifth.
world     A generated world's position curve, exit rule and buried ranker.
obp       The estimators against Open Bandit Pipeline's. DATA is a Python that has it.

`develop` uses the even user ids, one panel and low seeds. Reported figures use the odd ids, the
other panel and other seeds.
"""
