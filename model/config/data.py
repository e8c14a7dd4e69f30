"""The settings that choose a trial's training data, and how evaluation sets are read."""

from dataclasses import dataclass
from typing import Literal

from medcycle.errors import InputError
from medcycle.model.config.settings import Settings, setting

PATH_SETTINGS = ("data.phrases", "data.translations")
# These change the references or the test images, so all trials of a sweep must agree on them.
SWEEP_SETTINGS = (
    "data.section",
    "data.views",
    "data.mimic_text",
    "data.mimic_cases",
    "data.iu_image",
    "data.iu_contrast",
)


@dataclass(frozen=True, kw_only=True)
class DataSettings(Settings):
    images: str = setting("", "Which of the --images sources to train on. Default: the only one")
    reports: str = setting(
        "",
        "Whose training reports to train on: data sets' names joined by commas, or `all` for those "
        "of --reports, --val and every --test. Default: --reports alone",
    )
    pseudo_reports: Literal["labels", "translations", "sentences"] = setting(
        "labels",
        "An image's pseudo-report: its labels in words, its own report translated, or sentences "
        "of the training reports that state its labels (not in the paper)",
    )
    phrases: str = setting("", "A YAML file of phrases for labels. Default: the built-in one")
    translations: str = setting(
        "", "A CSV file of translations. Default: what `medcycle data translate` left in the cache"
    )
    section: Literal["findings", "impression", "both"] = setting(
        "findings", "The part of MIMIC-CXR's and IU X-ray's reports that is trained on and scored"
    )
    views: Literal["frontal", "all"] = setting(
        "frontal",
        "Of your own table with a column `view`: `frontal` leaves out the laterals and scores one "
        "image a study; `all` trains on every image and scores each",
    )
    mimic_text: Literal["findings", "authors_code"] = setting(
        "findings",
        "`findings` drops MIMIC-CXR reports without that section, as the paper does; "
        "`authors_code` takes their impression or last paragraph",
    )
    mimic_cases: Literal["images", "studies"] = setting(
        "images", "Score every MIMIC-CXR image, as the papers do, or one a study, frontal if any"
    )
    iu_image: Literal["frontal", "first"] = setting(
        "frontal", "Which image of an IU X-ray study is tested zero-shot; the authors take `first`"
    )
    iu_contrast: float = setting(
        1.0, "Contrast factor on zero-shot IU X-ray images; the authors use 1.5", above=0, most=4
    )

    def __post_init__(self) -> None:
        if self.section != "findings" and self.mimic_text != "findings":
            raise InputError("data.mimic_text=authors_code chooses the section: drop data.section.")
