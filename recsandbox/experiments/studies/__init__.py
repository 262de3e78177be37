"""One module or package a study. Each arranges the lab's trials and says what they show."""

import re

from recsandbox.experiments.config.schema import Config
from recsandbox.experiments.results.findings import Findings
from recsandbox.experiments.simulation.context import Lab
from recsandbox.experiments.studies.base import Study
from recsandbox.support import plugins
from recsandbox.support.errors import ConfigError, RecsandboxError, suggest

STUDIES = {
    name: f"{__name__}.{place}"
    for name, place in {
        "compare": "compare.study:Compare",
        "recommenders": "compare.study:Compare",
        "alignment": "alignment:Alignment",
        "ratings": "ratings:Ratings",
        "traits": "traits:Traits",
        "augmentation": "augmentation:Augmentation",
        "filter-bubble": "filter_bubble.study:FilterBubble",
        "audit": "audit:Audit",
        "pilot": "pilot:Pilot",
        "conversation": "conversation.next_item:Conversation",
        "interactive": "conversation.interactive:Interactive",
        "instructions": "conversation.instructions:Instructions",
        "gated-reward": "gated_reward.study:GatedReward",
        "train": "train.study:Train",
        "simulators": "simulators.study:Simulators",
        "causal": "causal.study:Causal",
    }.items()
}


def study_of(config: Config) -> Study:
    """The config's study, made from its own section. Any other unknown section is refused."""
    study = plugins.find(config.study, "studies", STUDIES)
    if not (isinstance(study, type) and issubclass(study, Study)):
        raise ConfigError(f"study: {study!r} is not a study. Subclass recsandbox.Study.")
    name, sections = _section_name(study), dict(config.model_extra or {})
    own = sections.pop(name, None) or sections.pop(name.replace("-", "_"), None)
    for command in ("audit", "pilot"):  # each reads its section from any config
        sections.pop(command, None)
    for key in sections:
        if key in STUDIES:
            raise ConfigError(f"config: '{key}' is a section of another study. Add `study: {key}`.")
        raise ConfigError(
            f"config: unknown key '{key}'. {suggest(key, [*Config.model_fields, name])}"
        )
    return study.parse(own or {}, name)


def findings_of(study: Study, lab: Lab) -> Findings:
    """Conduct a study. A slip in a user's own is named in one line."""
    name = type(study).__name__
    if is_dropped := bool(lab.config.timeline and not study.follows_timeline):
        lab.config = lab.config.varied({"timeline": None})
    try:
        findings = study.conduct(lab)
    except Exception as error:
        if isinstance(error, RecsandboxError) or plugins.is_ours(type(study)):
            raise
        raise RecsandboxError(
            f"The study {name} failed with {plugins.describe_user_error(error)}"
        ) from error
    if not isinstance(findings, Findings):
        raise RecsandboxError(f"The study {name} returned no Findings. Return one from conduct.")
    findings.cautions += [
        "This study is about a single visit, so the timeline is not used."
    ] * is_dropped
    return findings


def _section_name(study: type) -> str:
    """FilterBubble's section is filter-bubble."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", study.__name__).lower()
