"""The scale on which effects add, and the way back from it."""

from dataclasses import dataclass

import numpy as np

from unweave.messages import Notes
from unweave.network.model import CLEAR, ESCAPE
from unweave.result.effects import Effects


@dataclass(frozen=True, kw_only=True)
class Scale:
    """Tables are genes × conditions. Fold changes lose their `floor`; levels are raised to a `power`."""

    is_log: bool
    floor: float = 0.0
    power: float = 1.0
    level: np.ndarray | None = None  # a column of baselines, with a power

    def forward(self, effect: np.ndarray, se: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.level is not None:
            moved = np.maximum(self.level + effect, 0) ** self.power - self.level**self.power
            return moved, self.power * self.level ** (self.power - 1) * se
        if not self.floor:
            return effect, se
        moved = np.log2(np.maximum((np.exp2(effect) - self.floor) / (1 - self.floor), self.floor / 10))
        slope = np.divide(moved, effect, out=np.full_like(se, 1 / (1 - self.floor)), where=np.abs(effect) > 0.01)
        return moved, slope * se

    def backward(self, values: np.ndarray, genes: slice | np.ndarray = slice(None)) -> np.ndarray:
        if self.level is not None:
            return np.maximum(self.level[genes] ** self.power + values, 0) ** (1 / self.power) - self.level[genes]
        return np.log2(self.floor + (1 - self.floor) * np.exp2(values)) if self.floor else values

    def hidden_depth(self, values: np.ndarray, se: np.ndarray) -> np.ndarray:
        """How much deeper than they seem these falls can be, with the floor in the way."""
        if not self.floor:
            return np.zeros_like(values)
        seen = self.backward(values)
        lowest = seen - CLEAR * se * seen / values
        left = np.maximum(1 - self.floor / np.exp2(lowest), 1e-3) / (1 - self.floor / np.exp2(seen))
        return -np.log2(np.minimum(left, 1))


def escape_floor(effect: np.ndarray, se: np.ndarray) -> float:
    """Cells that escape a perturbation put a floor under every fold change, so a gene can rise much further than it
    can fall. No effect lies clearly below it."""
    return float(min(ESCAPE, 2.0 ** np.fmin.reduce(effect + CLEAR * se, axis=None, initial=0)))


def additive_scale(effects: Effects, effect: np.ndarray, se: np.ndarray, noise: np.ndarray, notes: Notes) -> Scale:
    """Values whose `noise`, a standard error for each gene, grows as `level^p` become `level^(1 − p)`."""
    unit = effects.settings["unit"]
    if "fold change" in unit:
        return Scale(is_log=True, floor=escape_floor(effect, se))
    level = effects.genes["baseline"].to_numpy(float)
    known = (level > 0) & (noise > 0)
    if known.sum() < 10 or known.mean() < 0.9 or np.ptp(np.log(level[known])) < 1:
        return Scale(is_log=False)
    (of_level, shared), (_, of_noise) = np.cov(np.log(level[known]), np.log(noise[known]))
    if shared < 0.25 * of_level or shared**2 < 0.5 * of_level * of_noise:
        return Scale(is_log=False)
    power = float(max(1 - shared / of_level, 0.25))
    notes.say(f"Noise grows with the level, so edges were fitted to the levels raised to the power {power:.2f}.")
    level = np.fmax(level, np.fmax(noise, noise[known].min()))
    return Scale(is_log=False, power=power, level=level[:, None].astype(np.float32))
