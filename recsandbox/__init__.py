"""Try recommenders on simulated users before trying them on real ones."""

import gymnasium
import lazy_loader

# Names are imported on first use, so that the command line starts at once. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# With no wrapper, so that `gymnasium.make` gives an environment whose masks and log are in reach.
gymnasium.register(
    "recsandbox/Browse-v0", "recsandbox:make_env", order_enforce=False, disable_env_checker=True,
    vector_entry_point="recsandbox:make_vector_env",
)  # fmt: skip
