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
    """Which images, reports and pseudo-reports a trial uses."""

    images: str = setting("", "Which --images source to train on, if several were given")
    reports: str = setting(
        "",
        "The data sets whose training reports are used, as names joined by commas. `all` means "
        "those of --reports, --val and every --test. By default, only that of --reports",
    )
    pseudo_reports: Literal["labels", "translations", "sentences"] = setting(
        "labels",
        "How an image's pseudo-report is made. `labels` puts its labels into words. `translations` "
        "translates its own report. `sentences` (not in the paper) takes sentences of the training "
        "reports that state its labels",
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
        "Which views to use from your own table, if it has a column `view`. `frontal` leaves out "
        "lateral images and scores one image per study. `all` trains on and scores every image",
    )
    mimic_text: Literal["findings", "authors_code"] = setting(
        "findings",
        "What to do with a MIMIC-CXR report that has no findings section. `findings` drops it, as "
        "the paper does. `authors_code` takes its impression or its last paragraph",
    )
    mimic_cases: Literal["images", "studies"] = setting(
        "images",
        "`images` scores every MIMIC-CXR image, as the papers do. `studies` scores one image per "
        "study, a frontal one if there is any",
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
