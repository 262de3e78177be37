from benchmarks.days import __doc__ as usage
from benchmarks.days import learning, order, returns, world
from benchmarks.measures import chosen

MEASURES = {
    "drift": order.drift,
    "next-item": order.next_item,
    "groceries": returns.groceries,
    "news": returns.news,
    "world": world.recovery,
    "ppo": learning.against_popular,
    "horizon": learning.horizons,
}

with chosen(usage, MEASURES) as (measure, data, develop, folder):
    measure(data, develop, folder)
