"""The smallest plug-in: two methods, your own ids, no base class.

recsandbox check examples/plugin.py:MostRecent
recsandbox run examples/plugin.yaml
"""


class MostRecent:
    def fit(self, log):  # log.interactions and log.items are DataFrames
        self.order = log.interactions.sort_values("timestamp").item_id[::-1].unique()

    def recommend(self, user_id, k, exclude):  # exclude: a set of item ids
        return [item for item in self.order if item not in exclude][:k]
