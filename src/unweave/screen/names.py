"""Which labels name controls, and what stands around the name in a label: a cell line, a time or a lane."""

import re
from collections import Counter
from collections.abc import Collection, Container
from dataclasses import dataclass

# Kinds of control, the most fitting first: a screen with both a scrambled and an untreated sample wants the former.
_CONTROL_KINDS = (
    r"controls?|ctrl|ctl|cntrl|ctr|con",
    r"(non?|not)-?(target(ing|ed)?|silencing|specific)|ntc?|nc|(?<=s[hig])ns|neg(ative)?|scr(ambled?)?|intergenic"
    r"|safe(-?(harbou?r|targeting))?|aavs1|rosa-?26|no-?site|one-non-gene-site|all-?stars?|plko(-1)?|shc00[12]|l4440"
    r"|luc(iferase)?|renilla|lacz|e?gfp|empty(-?vector)?|ev|vector",
    r"wt|wild-?type|parental|unperturbed|untreated|mock|vehicle|dmso|baseline|reference",
)
UNTREATED = 2  # the last kind
_AFTER_CONTROL = r"(-?(control|ctrl|ctl|con|neg(ative)?|guide|sirna|shrna|sgrna|for-?(human|mouse)))*"
_CONTROLS = [
    re.compile(rf"((si|sh|sg)(rna)?-?)?({kind}){_AFTER_CONTROL}(-?(sg|g|rep|r)?-?\d+|-[a-h])*")
    for kind in _CONTROL_KINDS
]
_MAY_HOLD_CONTROL = re.compile(rf"(^|[-_. ])(s[hig](rna)?)?({'|'.join(_CONTROL_KINDS)}|non[_. ]|wild|empty)", re.I)
_UNASSIGNED = re.compile(
    r"negative|doublets?|multiplets?|ambiguous|undetermined|unlabell?ed"
    r"|no[-_ ]?(guide|s?grna|call)s?|not[-_ ]?assigned",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r"(?<!_)\+(?![^(+]*\))|[|;,&]")  # not the + of "G1(+/-)", nor a strand's "_+_"
NUMBER = re.compile(
    r"(?:[-_. ]+(?:sg|sgrna|grna|guide|g|si|sh|rep|replicate|r|clone|cl|c)?[-_ ]?|(?<=.)(?:sg|g|rep))\d+$", re.I
)
_PSEUDOBULK = re.compile(r"\d+_([^_]+)_.+_(?:ENS[A-Z]*G\d+|non-targeting|nan)")  # Replogle's 0_A1BG_P1_ENSG00000121410
CONTRAST = re.compile(r"(.+?)[-_. ]+(?:vs|versus)[-_. ]+(.+)", re.IGNORECASE)
LANE = re.compile(r"[-_.]L0\d\d(?:_R[12])?(?:_001)?$")
_SEQUENCED = re.compile(r"_S\d+$")
_MARK = re.compile(r"[-_. ]")


def parts(label: str) -> list[str]:
    """The names in a label that says what was perturbed: 'A' and 'B' of 'A|B', or 'MYC' of 'MYC_vs_WT'."""
    if found := _PSEUDOBULK.fullmatch(label):
        label = found[1]
    found = CONTRAST.fullmatch(label) if "v" in label.lower() else None
    if found and control_kind(found[2]) is not None:
        label = found[1]
    return [name for part in _SEVERAL.split(label) if (name := part.strip())]


def control_kind(label: str) -> int | None:
    """The rank of the kind of control that a label names, or None. Each part of 'NT-1|NT-2' must name one."""
    if re.fullmatch(r"[A-Z]+[GR]\d+", label):
        return None  # NEGR1, NCR3 or NTG1, and not a control's guide or replicate
    kinds = []
    for part in parts(label):
        text = re.sub(r"[\s_.]+", "-", part.lower())
        kind = next((k for k, pattern in enumerate(_CONTROLS) if pattern.fullmatch(text)), None)
        if kind is None:
            return None
        kinds.append(kind)
    return min(kinds, default=None)


def is_unassigned(label: str) -> bool:
    """Whether a label says that no one guide was found in the cell."""
    return bool(_UNASSIGNED.fullmatch(label))


def without_number(label: str) -> str:
    return NUMBER.sub("", label)


def find_controls(labels: Collection[str], genes: Container[str]) -> dict[str, int]:
    """The labels that name controls, with their kinds. Failing any, those that do once they are `unwrapped`."""
    if found := plain_controls(labels, genes):
        return found
    cores = {label: wrapped.core for label, wrapped in unwrapped(labels, genes).items()}
    found = plain_controls({core for label, core in cores.items() if core != label}, genes)
    return {label: found[core] for label, core in cores.items() if core in found}


def plain_controls(labels: Collection[str], genes: Container[str]) -> dict[str, int]:
    kinds = {label: kind for label in labels if (kind := control_kind(label)) is not None}
    # WT1, CTRL and the like are genes too. They are, unless they have numbered siblings or nothing else is a control.
    stems = Counter(label.rstrip("0123456789") for label in kinds)
    unsure = {
        label
        for label in kinds
        if stems[label.rstrip("0123456789")] == 1
        and (re.fullmatch(r"[A-Z]+\d+", label) or (label.isupper() and label in genes) or is_unassigned(label))
    }
    sure = {label: kind for label, kind in kinds.items() if label not in unsure}
    return sure or {label: kind for label, kind in kinds.items() if label != "WT1"} or _beside_a_strain(labels, genes)


def _beside_a_strain(labels: Collection[str], genes: Container[str]) -> dict[str, int]:
    """The one label like 'N2 (WT)' or 'HEK293 parental'."""
    pairs = {label: words for label in labels if len(words := re.findall(r"[^\s()]+", label)) == 2}
    found = {
        label: kind
        for label, words in pairs.items()
        for word, strain in (words, words[::-1])
        if strain not in genes and word not in genes and (kind := control_kind(word)) is not None
    }
    return found if len(found) == 1 else {}


@dataclass(frozen=True)
class Wrapped:
    core: str
    #: What the label shares with some controls but not with all, as '6h' in 'ctrl_6h' and 'MYC_6h'.
    condition: str = ""


def unwrapped(labels: Collection[str], genes: Container[str]) -> dict[str, Wrapped]:
    """Each label without the sequencer's suffix, the words that all labels begin with, and its condition."""
    cores = {label: label for label in labels}
    for suffix in (LANE, _SEQUENCED):
        if all(map(suffix.search, cores.values())):
            cores = {label: suffix.sub("", core) for label, core in cores.items()}
    first, last = min(cores.values(), default=""), max(cores.values(), default="")
    shared = max(
        (first[: mark.end()] for mark in re.finditer("[_. ]", first) if last.startswith(first[: mark.end()])),
        default="",
    )
    if (
        len(cores) > 1
        and shared[:-1] not in genes
        and not any(core[len(shared) :].isdigit() for core in cores.values())
    ):
        cores = {label: core[len(shared) :] or core for label, core in cores.items()}

    stems = {without_number(core) for core in cores.values()}
    frames = sorted(_frames(stems, genes), key=lambda frame: (-len("".join(frame)), frame))
    found = {label: Wrapped(core) for label, core in cores.items()}
    for label, core in cores.items() if frames else ():
        stem = without_number(core)
        for before, after in frames:
            if name := _within(stem, before, after):
                if before[:-1] in genes and control_kind(name) is None:
                    break  # MYC_KO beside MYC_WT
                condition = "" if before[:-1] in genes else (before + after[bool(before) :]).strip("-_. ")
                found[label] = Wrapped(name + core[len(stem) :], condition)
                break
    if len({wrapped.condition for wrapped in found.values()}) == 1:
        return {label: Wrapped(wrapped.core) for label, wrapped in found.items()}
    return found


def _frames(stems: set[str], genes: Container[str]) -> set[tuple[str, str]]:
    """The texts before and after a control's name that some perturbation's name has around it too."""
    likely = [stem for stem in stems if not _SEVERAL.search(stem) and _MAY_HOLD_CONTROL.search(stem)]
    plain = {stem for stem in likely if control_kind(stem) is not None}
    splits = {stem: split for stem in likely if stem not in plain and stem not in genes and (split := _split(stem))}
    others, frames = stems - plain, set()
    for before, after in set(splits.values()):
        names = (name for stem in others if (name := _within(stem, before, after)))
        paired = plain and any(word in stems or word in genes for word in (before[:-1], after[1:]))  # as in A_ctrl
        if not paired and any(control_kind(name) is None for name in names):
            frames.add((before, after))
    # In 'KO_DMSO' beside 'WT_DMSO', the control's name is the condition.
    return {frame for frame in frames if frame[1]} or frames


def _split(stem: str) -> tuple[str, str] | None:
    """What stands before and after the first, longest run of words that names a control."""
    marks = [mark.start() for mark in _MARK.finditer(stem)]
    for start in [0, *(mark + 1 for mark in marks)]:
        for end in [len(stem), *reversed(marks)]:
            if end > start and control_kind(stem[start:end]) is not None:
                return stem[:start], stem[end:]
    return None


def _within(stem: str, before: str, after: str) -> str:
    return stem[len(before) : len(stem) - len(after)] if stem.startswith(before) and stem.endswith(after) else ""
