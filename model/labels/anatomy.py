"""Tells a finding of the lungs from its namesake elsewhere: "collapse of a vertebra"."""

OTHER = "other abnormality"
REACH = 7  # words between a finding and the organ after it


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words are as the phrase finder folds them, without a last "s".
_SPINE = _words("vertebra vertebrae vertebral spine spinal wedge endplate body osteoporotic")
_BONE = _SPINE | _words(
    "bone bony osseou skeletal rib humeru humeral clavicle scapula sternum lytic sclerotic"
)
_SOFT = _words(
    "subcutaneou breast neck thyroid axilla axillary skin abdomen abdominal liver hepatic renal"
    " adrenal quadrant arm leg limb extremity ankle laryngeal"
)
_JOINT = _words("joint shoulder glenohumeral pericardial pericardium")
_METAL = _words("wire lead catheter tube line screw rod plate hardware stent cerclage")
_NAMESAKES = {
    **dict.fromkeys(
        _words("collapse collapsed"), _SPINE | _words("t trachea tracheal humeral")
    ),  # t as in T7
    **dict.fromkeys(
        _words("mass masse nodule tumor tumour neoplasm carcinoma cancer malignancy met"),
        _BONE | _SOFT,
    ),
    **dict.fromkeys(_words("metastasi metastase metastatic disease"), _BONE | _SOFT),
    **dict.fromkeys(_words("edema oedema"), _SOFT | {"tissue", "wall"}),
    **dict.fromkeys(_words("density opacity"), _BONE | {"metallic", "mineral", "calcific"}),
    "effusion": _JOINT,
    **dict.fromkeys(_words("fracture fractured"), _METAL),
}
_INSIDE = _words("of in within involving affecting")
_VERBS = _words("is are has have been appear remain again now")
# These show that the finding is in the chest after all, or that a new statement has begun.
_ENDS = _words(
    "lung lobe pulmonary zone base apex pleural and or with no is are over overlying behind near"
    " adjacent projecting projected at between above below beneath region rib clavicle"
)


def lying_elsewhere(words: tuple[str, ...], start: int, end: int) -> str | None:
    """The name that the finding at words[start:end] gets if it is of another organ."""
    if words[start] == "thickening" and "pleural" in words[max(start - 3, 0) : start]:
        return "Pleural Other"  # "pleural effusion or thickening"
    organs = _NAMESAKES.get(words[end - 1])
    if organs is None or not _ENDS.isdisjoint(words[start:end]):
        return None
    before = [word for word in words[max(start - 3, 0) : start] if word not in _VERBS][-1:]
    after = words[end : end + 1]
    if after and after[0] in _INSIDE:
        after = words[end + 1 : end + 1 + REACH]
    elif words[end - 1].endswith("ed"):  # "fractured sternal wire"
        after = words[end : end + 3]
    else:
        after = ()
    if organs is _METAL and before and before[0] in ("no", "without", "of"):
        earlier = words[max(start - REACH, 0) : start]  # "the wires are intact, without fracture"
        before = list(earlier) if "intact" in earlier else before
    first = next((word for word in after if word in organs or word in _ENDS), "")
    if organs.isdisjoint([*before, first]):
        return None
    return "unlabelled" if organs is _METAL else OTHER
