"""The config: a program, its tests, and each test's forms and files."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from equate_lib.config.choices import Delivery
from equate_lib.config.conventions import TEXTBOOK, Conventions, with_defaults
from equate_lib.config.decisions import Acceptance, CheckLimits
from equate_lib.config.item_table_source import ItemTableSource
from equate_lib.config.parameter_source import ParameterSource
from equate_lib.config.scale import ScaleSettings, ScoringSettings, SubscoreSettings
from equate_lib.config.settings import (
    AnchorSettings,
    CalibrationSettings,
    Codes,
    DifSettings,
    Flags,
    Intervention,
    LinkingSettings,
    Positive,
    SampleRules,
    Section,
    Texts,
)
from equate_lib.config.tailored import Route, with_adaptive_defaults
from equate_lib.readers.cells import fold, natural_order

CONFIG_FORMAT = 1
# Among a stored run's earlier defaults. It is no key of a config, since it turns safeguards off.
AS_FORMAT_2 = "as_format_2"
NAMING_A_FORM = ("base", "link_to", "form")
# Their keys are the user's own words, which may be any of the above.
NAMING_NO_FORM = ("columns", "names", "groups", "routing")
RESERVED = re.compile(r"private|con|prn|aux|nul|com\d|lpt\d|.*\.(pdf|html|xlsx|json|yaml|txt|csv)")


def _safe_name(name: str) -> str:
    """Names of tests and forms become paths."""
    if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name) or RESERVED.fullmatch(name.lower()):
        raise ValueError(
            "a name becomes a folder or file, so use up to 60 letters, digits, spaces, dots, "
            "hyphens and underscores, starting and ending with a letter or digit. It may not be "
            "'private', a Windows device such as 'con', or end like a file such as '.pdf'"
        )
    return name


def _respelt(settings: Any, forms: dict[str, str]) -> Any:
    """The settings with each mention of a form in the letter case that `forms` gives it."""
    if isinstance(settings, list):
        return [_respelt(each, forms) for each in settings]
    if not isinstance(settings, dict):
        return settings
    respelt = {}
    for key, value in settings.items():
        if key in NAMING_A_FORM and isinstance(value, str):
            respelt[key] = forms.get(fold(value), value)
        else:
            respelt[key] = value if key in NAMING_NO_FORM else _respelt(value, forms)
    return respelt


Name = Annotated[str, AfterValidator(_safe_name)]
LOWER = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
# A file may stand alone where its options are not needed.
AS_FILE = BeforeValidator(lambda value: {"file": value} if isinstance(value, str | list) else value)


class ResponseSource(Section):
    file: Annotated[Texts, Field(min_length=1)]
    """One file or several. Files with the same items are stacked; others are joined by id."""
    sheet: str | None = None
    """The sheet of a workbook."""
    item_column: str = "item"
    """A file that has this column and `response_column` is read as long: a row per response.
    The default also finds `item_id`."""
    response_column: str = "response"
    """See `item_column`. The default also finds `resp` or, failing that, `score`."""
    string_column: str | None = None
    """The column that holds one character for each position of the map."""
    fixed_width: dict[str, tuple[Annotated[int, Field(ge=1)], int]] | None = None
    """For a file without separators or header, each column's first and last character."""
    skip: int = Field(default=0, ge=0)
    """Lines above the records of a fixed-width file."""


class FormConfig(Section):
    responses: Annotated[ResponseSource, AS_FILE] | None = None
    """A file, a list of files, or the keys below."""
    parameters: Annotated[ParameterSource, AS_FILE] | None = None
    """A file or the keys below. With responses too, these set the form's scale. A form with
    neither is pre-equated."""
    link_to: str | None = None
    """The form that it shares anchors with. By default, the base."""
    scored_from: str | None = None
    """For a special form, such as a Braille one: the form whose parameters score it, with the
    bank's for any other items. It is never calibrated, and may have any number of students."""
    delivery: Annotated[Delivery, LOWER] = "fixed"
    """How students get their items. See [Adaptive and multistage tests](adaptive.md)."""
    recalibrate: bool = False
    """Estimates an adaptive form's whole pool again, and links it back to the bank. It is the
    default where `linking` names a method."""
    routing: dict[str, Route] = {}
    """On a multistage form, what follows each module, or each path so far, such as 1>3. By default
    every combination of modules has a table, and the routes are read from the responses."""
    year: int | None = None
    """By default a year in the form's name, else that of the form it is scored from, else the
    program's year for a form but the base."""


class TestConfig(Section):
    __test__ = False

    title: str = ""
    """Heads the report. By default, the test's name."""
    base: str
    """The form whose scale is kept."""
    forms: Annotated[dict[Name, FormConfig], Field(min_length=1, max_length=100)]
    """Each form, by name."""
    conventions: Annotated[Conventions, LOWER] = "robust"
    """`textbook` changes the defaults to what mirt and plink assume, for a replicator: normal
    groups, 81 equal points from -4 to 4, and no record screened. A key that is stated wins."""
    items: Annotated[ItemTableSource, AS_FILE] | None = None
    """The test map: a file, or the keys below. Optional when the responses are already scored."""
    scoring_rules: Annotated[ItemTableSource, AS_FILE] | None = None
    """A table of the score for each response, for items that a key cannot score."""
    model: Annotated[Literal["rasch", "1pl", "2pl", "3pl", "nrm", "pcm", "gpcm", "grm"], LOWER] = (
        "2pl"
    )
    """For items to which neither the map nor a parameter file gives a model."""
    polytomous_model: Annotated[Literal["pcm", "gpcm", "grm", "nrm"], LOWER] | None = None
    """The same for items worth 2 or more. By default `gpcm`, or `model` if that can serve."""
    D: Positive = 1
    """The metric of the tables that are written. Rasch, PCM and nominal rows always have 1."""
    id_column: str = "id"
    """The students' ids; `none` if the file has no such column."""
    version_column: str = "version"
    """Says which version a student took, where the map has versions."""
    raw_score_column: str | None = None
    """A vendor's raw score, which must equal ours."""
    ignore_columns: Texts = []
    """Without a map, the columns that are not items."""
    blank: Literal["omitted", "not_presented"] | None = None
    """What an empty cell means, where the map does not say which items a student saw."""
    codes: Codes = Codes()
    """Values that are neither scores nor options."""
    options: Texts | None = None
    """The options of keyed items, in order. By default from A or 1 up to the highest key, and on
    to the fifth if students choose them as they do distractors."""
    groups: dict[str, str] = {}
    """Each column for DIF and impact, with its reference group."""
    sample: SampleRules = SampleRules()
    """Who is in the calibration sample."""
    interventions: list[Intervention] = []
    """Decisions on single items."""
    calibration: CalibrationSettings = CalibrationSettings()
    """How item parameters are estimated."""
    linking: LinkingSettings = LinkingSettings()
    """How forms are put on the base scale."""
    anchors: AnchorSettings = AnchorSettings()
    """Which items link, and how they are screened."""
    checks: CheckLimits = CheckLimits()
    """When a check asks for a decision."""
    accepted: list[Acceptance] = []
    """Settles the open decisions that are not about one item."""
    dif: DifSettings = DifSettings()
    """The rules for DIF classes."""
    flags: Flags = Flags()
    """Limits outside which the report draws attention to something."""
    scoring: ScoringSettings = ScoringSettings()
    """How abilities and conversions are found."""
    scale: ScaleSettings | None = None
    """The reporting scale."""
    cuts: dict[str, float] = {}
    """Each level with the lowest scale score in it."""
    theta_cuts: dict[str, float] = {}
    """The same on theta. With a scale, they are turned into scale scores and rounded."""
    previous_cuts: dict[str, float] = {}
    """After new standards, the old cuts, in the same units as the new. Both years are then counted
    under both. By default, those of the year before in `history`, if they differ."""
    subscores: SubscoreSettings = SubscoreSettings()
    """Scores by reporting category."""
    lowest_level: str | None = None
    """The level below the first cut. By default Level 1 below Level 2, else Below and its name."""
    proficient: str | None = None
    """The lowest level that counts as proficient. By default one so named, else the middle cut."""
    history: Texts = []
    """Folders of earlier runs, whose impact and raw cuts for this test are set beside these."""
    min_cell: int = Field(default=10, ge=0)
    """Counts of fewer students are hidden outside `private`."""

    _as_format_2: bool = PrivateAttr(default=False)

    def model_post_init(self, earlier_defaults: dict[str, Any] | None, /) -> None:
        self._as_format_2 = bool(earlier_defaults and earlier_defaults.get(AS_FORMAT_2))

    @property
    def as_format_2(self) -> bool:
        """Whether files are read as run folders up to format 2 had them, to repeat such a run."""
        return self._as_format_2

    @property
    def key_separators(self) -> str:
        if self.as_format_2:
            return "|,;/ "
        return "|" + (self.items.key_separators if self.items else "")

    @model_validator(mode="before")
    @classmethod
    def _by_delivery(cls, value: Any) -> Any:
        """Validators of this kind run from the last to the first, so this sees the others' work."""
        if isinstance(value, dict) and isinstance(value.get("forms"), dict):
            return with_adaptive_defaults(value)
        return value

    @model_validator(mode="before")
    @classmethod
    def _bare_forms(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("forms"), dict):
            return value | {"forms": {name: form or {} for name, form in value["forms"].items()}}
        return value

    @model_validator(mode="before")
    @classmethod
    def _one_spelling_of_forms(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("forms"), dict):
            return _respelt(value, {fold(str(name)): name for name in value["forms"]})
        return value

    @model_validator(mode="before")
    @classmethod
    def _by_conventions(cls, value: Any) -> Any:
        if isinstance(value, dict) and fold(str(value.get("conventions"))) == "textbook":
            return with_defaults(TEXTBOOK, value)
        return value

    def is_adaptive(self, form: str) -> bool:
        return self.forms[form].delivery == "adaptive"

    def link_target(self, form: str) -> str:
        return self.forms[form].scored_from or self.forms[form].link_to or self.base

    def path_to_base(self, form: str) -> list[str]:
        """The form, the one it links to, and so on. It stops short of a circle."""
        path = [form]
        while path[-1] != self.base and self.link_target(path[-1]) in self.forms.keys() - set(path):
            path.append(self.link_target(path[-1]))
        return path

    def ordered_forms(self) -> list[str]:
        """The base first, and every form after the one it links to."""
        return sorted(self.forms, key=lambda form: len(self.path_to_base(form)))

    def data_files(self) -> list[str]:
        """The map, rules, response and parameter files, as the config writes them."""
        files: list[str | None] = [x.file for x in (self.items, self.scoring_rules) if x]
        files += [rule.file for rule in self.sample.exclude]
        for form in self.forms.values():
            files += form.responses.file if form.responses else []
            files += [form.parameters.file, form.parameters.steps] if form.parameters else []
        return list(dict.fromkeys(filter(None, files)))


class ReportSettings(Section):
    agency: str = ""
    """Printed on each report."""
    logo: str | None = None
    """A PNG, JPEG or SVG file."""
    templates: str | None = None
    """A folder of templates that replace the built-in ones of the same name."""


class Config(Section):
    format: int = Field(default=CONFIG_FORMAT, ge=1, le=CONFIG_FORMAT)
    """The version of this layout."""
    program: str = ""
    """The program's name."""
    year: int | None = None
    """The year being equated."""
    seed: int = Field(default=17, ge=0)
    """Recorded for the audit. No step of an equating draws random numbers."""
    report: ReportSettings = ReportSettings()
    """The look of the reports."""
    defaults: dict[str, Any] = Field(default={}, exclude=True)
    """Any keys of a test. Sections merge key by key, and the test's own value wins."""
    tests: Annotated[dict[Name, TestConfig], Field(min_length=1, max_length=500)]
    """Each test, by name. Results list them by name, whatever their order here."""

    @field_validator("tests")
    @classmethod
    def _by_name(cls, tests: dict[str, TestConfig]) -> dict[str, TestConfig]:
        return {name: tests[name] for name in sorted(tests, key=lambda x: (natural_order(x), x))}

    def form_years(self, test: str) -> dict[str, int | None]:
        config = self.tests[test]
        years: dict[str, int | None] = {}
        stands_alone = sum(not form.scored_from for form in config.forms.values()) == 1
        for name in config.ordered_forms():
            form = config.forms[name]
            named = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", name)
            if form.year:
                years[name] = form.year
            elif named:
                years[name] = int(named[-1])
            elif form.scored_from and config.forms[form.scored_from].responses:
                years[name] = years[form.scored_from]
            elif name != config.base or (
                stands_alone and (form.responses or len(config.forms) == 1)
            ):
                years[name] = self.year
            else:
                years[name] = None
        return years
