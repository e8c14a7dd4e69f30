"""Tells a finding of the lungs from one of the same name elsewhere: "collapse of a vertebra"."""

from medcycle.model.labels.words import word_set

OTHER = "other abnormality"
REACH = 7  # words between a finding and the organ after it


# Words are written as the phrase finder stems them, without a final "s".
_SPINE = word_set("vertebra vertebrae vertebral spine spinal wedge endplate body osteoporotic")
_BONE = _SPINE | word_set(
    "bone bony osseou skeletal rib humeru humeral clavicle scapula sternum lytic sclerotic"
)
_SOFT = word_set(
    "subcutaneou breast neck thyroid axilla axillary skin abdomen abdominal liver hepatic renal"
    " adrenal quadrant arm leg limb extremity ankle laryngeal"
)
_JOINT = word_set("joint shoulder glenohumeral pericardial pericardium")
_METAL = word_set("wire lead catheter tube line screw rod plate hardware stent cerclage")
# For the last word of a finding, the words that place it outside the lungs.
_OTHER_ORGANS = {
    **dict.fromkeys(
        word_set("collapse collapsed"), _SPINE | word_set("t trachea tracheal humeral")
    ),  # t as in T7
    **dict.fromkeys(
        word_set("mass masse nodule tumor tumour neoplasm carcinoma cancer malignancy met"),
        _BONE | _SOFT,
    ),
    **dict.fromkeys(word_set("metastasi metastase metastatic disease"), _BONE | _SOFT),
    **dict.fromkeys(word_set("edema oedema"), _SOFT | {"tissue", "wall"}),
    **dict.fromkeys(word_set("density opacity"), _BONE | {"metallic", "mineral", "calcific"}),
    "effusion": _JOINT,
    **dict.fromkeys(word_set("fracture fractured"), _METAL),
}
_INSIDE = word_set("of in within involving affecting")
_VERBS = word_set("is are has have been appear remain again now")
# These show that the finding is in the chest after all, or that a new statement has begun.
_ENDS = word_set(
    "lung lobe pulmonary zone base apex pleural and or with no is are over overlying behind near"
    " adjacent projecting projected at between above below beneath region rib clavicle"
)


def reclassified(words: tuple[str, ...], start: int, end: int) -> str | None:
    """Returns another name for the finding at words[start:end] if it lies in another organ.

    "Collapse of a vertebra" becomes "other abnormality", and a fractured wire "unlabelled".
    Returns None if the finding keeps its name.
    """
    three_before = words[max(start - 3, 0) : start]
    if words[start] == "thickening" and "pleural" in three_before:
        return "Pleural Other"  # "pleural effusion or thickening"
    organs = _OTHER_ORGANS.get(words[end - 1])
    if organs is None or not _ENDS.isdisjoint(words[start:end]):
        return None
    before = [word for word in three_before if word not in _VERBS][-1:]
    after = words[end : end + 1]
    if after and after[0] in _INSIDE:
        after = words[end + 1 : end + 1 + REACH]
    elif words[end - 1].endswith("ed"):  # "fractured sternal wire"
        after = words[end : end + 3]
    else:
        after = ()
    if organs is _METAL and before and before[0] in ("no", "without", "of"):
        earlier = words[max(start - REACH, 0) : start]
        if "intact" in earlier:  # "the wires are intact, without fracture"
            before = list(earlier)
    first_after = next((word for word in after if word in organs or word in _ENDS), "")
    if organs.isdisjoint([*before, first_after]):
        return None
    return "unlabelled" if organs is _METAL else OTHER
