"""A method's answer for one image."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Ranking:
    ids: list[int] = field(default_factory=list)
    """The nearest real references, nearest first."""
    distances: list[float] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    """Candidate labels, best first. Higher is better; a sure label scores about 1."""
    mirrored: frozenset[str] = frozenset()
    """The labels whose support comes mostly from mirrored references."""
    evidence: dict[str, float] = field(default_factory=dict)
    """Whatever else the method knows that bears on confidence."""
