"""Which metrics a config may name, and which one a verdict rests on by default."""

from collections.abc import Collection

import numpy as np

from recsandbox.experiments.evaluation import metrics
from recsandbox.experiments.simulation.context import Lab
from recsandbox.support.errors import ConfigError, suggest


def primary_metric(lab: Lab) -> str:
    """The metric that a verdict rests on by default: a count of likes or of watches."""
    scale, shown = lab.split.scale, lab.mind.impressions
    # Likes on an impression log are rare, and a random sample may not have asked for ratings.
    by_likes = scale and not (
        lab.mind.sees_impressions and (scale.likes_only or np.isnan(shown.rating).all())
    )
    choices = ("total_likes", "total_watches") if lab.config.timeline else ("n_like", "n_view")
    return choices[0] if by_likes else choices[1]


def require_metric(lab: Lab, name: str, key: str, others: Collection[str]) -> None:
    """Refuse a metric, given at this config `key`, that is neither among `others` nor to be had
    from the data."""
    if name in others:
        return
    if name not in metrics.METRICS:
        hint = suggest(name, [*metrics.METRICS, *others])
        if name.endswith(metrics.CONCENTRATION):
            hint += " For a column of the item table, list that column in compare.segments."
        raise ConfigError(f"{key}: '{name}' is unknown. {hint}")
    needs = {
        "ratings, and the log has none. Use n_view": name in metrics.NEED_RATINGS
        and not lab.split.scale,
        "days. Add `timeline: {days: 28}`": name in metrics.OVER_TIME and not lab.config.timeline,
        "values. Name their column in data.columns.value": name.endswith("value")
        and lab.mind.knowledge.values is None,
        "genres. Name the item table in data.items": name == "diversity"
        and not lab.split.train.catalogue.genre_names,
    }
    if lacking := next((what for what, lacks in needs.items() if lacks), None):
        raise ConfigError(f"{key}: {name} needs {lacking}.")
