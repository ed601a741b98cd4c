"""What report.html.j2 and its sections are given."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from equate_lib.config.schema import TestConfig
from equate_lib.report.decisions import Decisions, decisions
from equate_lib.report.deferred import for_each_form
from equate_lib.report.results import Record, Results
from equate_lib.report.sections.anchors import FormAnchors, form_anchors
from equate_lib.report.sections.appendix import Appendix, appendix
from equate_lib.report.sections.calibration import CalibrationSection, calibration_section
from equate_lib.report.sections.checks import CheckResult, check_results
from equate_lib.report.sections.dif import DifSection, dif_section
from equate_lib.report.sections.field_test import FieldTestSection, field_test_section
from equate_lib.report.sections.finding import FormFinding, form_finding
from equate_lib.report.sections.impact import ImpactSection, impact_section
from equate_lib.report.sections.item_statistics import ItemsSection, items_section
from equate_lib.report.sections.methods import MethodsSection, methods_section
from equate_lib.report.sections.overview import Overview, overview
from equate_lib.report.sections.paths import PathsSection, paths_section
from equate_lib.report.sections.pool import PoolSection, pool_section
from equate_lib.report.sections.precision import PrecisionSection, precision_section
from equate_lib.report.sections.sample import SampleSection, sample_section
from equate_lib.report.sections.score_summary import (
    ScoreSummarySection,
    moves,
    score_summary_section,
)
from equate_lib.report.sections.score_tables import FormScoreTables, score_tables
from equate_lib.report.sections.subscores import SubscoresSection, subscores_section
from equate_lib.report.sections.trends import TrendsSection, trends_section


@dataclass(frozen=True)
class Report:
    """The names in a test's report."""

    title: str
    """The test's title, or else its name."""
    subtitle: str
    """The program, the year and the kind of document."""
    running_head: str
    """The title and the year."""
    status: str
    """`ready` or `needs decision`."""
    settings: TestConfig
    """The test's settings, with their defaults, by the keys of config.md."""
    tables: Mapping[str, pd.DataFrame]
    """Every table of outputs.md, by name."""
    official: str
    """The official linking method; empty if nothing is linked."""
    proficient: str
    """The level that counts as proficient; empty without cuts."""
    finding: list[FormFinding]
    """For each form whose tables this run delivers, the main form first."""
    open_decisions: Decisions
    """For the section of that name, as is each name below."""
    overview: Overview
    checks: list[CheckResult]
    sample: SampleSection
    item_statistics: ItemsSection
    calibration: CalibrationSection
    anchors: list[FormAnchors]
    """For each linked form, unless it is adaptive."""
    pool: PoolSection | None
    """None unless students took an adaptive form."""
    paths: PathsSection | None
    """None without a multistage form."""
    deliveries: dict[str, str]
    """By form: `fixed`, `adaptive` or `multistage`."""
    methods: MethodsSection
    dif: DifSection | None
    """None if no item was screened."""
    score_tables: list[FormScoreTables]
    """For each form whose tables this run delivers."""
    impact: ImpactSection
    moves: list[Record]
    """For each form and cut of move.csv: `move`, a column for each cause, and `link_error`."""
    score_summary: ScoreSummarySection | None
    """None if no form has enough scored students."""
    trends: TrendsSection | None
    """None with under three years of results."""
    field_test: FieldTestSection | None
    """None without field-test items."""
    subscores: SubscoresSection | None
    """None without reporting categories."""
    precision: PrecisionSection | None
    """None if there is no raw score."""
    appendix: Appendix


def report_context(results: Results) -> dict[str, object]:
    program = results.program
    year = program.year or program.form_years(results.name)[results.forms[-1]] or ""
    document = f"{year} equating report".strip().capitalize()
    findings = [form_finding(results, form) for form in results.leading_forms]
    by_anchors = [form for form in results.linked_forms if results.delivery(form) != "adaptive"]
    report = Report(
        title=results.title,
        subtitle=f"{program.program} · {document}" if program.program else document,
        running_head=f"{results.title} · {year}" if year else results.title,
        status=results.status,
        settings=results.config,
        tables=results.tables,
        official=results.official,
        proficient=results.proficient,
        finding=findings,
        open_decisions=decisions(results),
        overview=overview(results, findings),
        checks=check_results(results),
        sample=sample_section(results),
        item_statistics=items_section(results),
        calibration=calibration_section(results),
        anchors=for_each_form(form_anchors, results, by_anchors),
        pool=pool_section(results),
        paths=paths_section(results),
        deliveries={form: results.delivery(form) for form in results.forms},
        methods=methods_section(results),
        dif=dif_section(results),
        score_tables=for_each_form(score_tables, results, results.reported_forms),
        impact=impact_section(results),
        moves=moves(results),
        score_summary=score_summary_section(results),
        trends=trends_section(results),
        field_test=field_test_section(results),
        subscores=subscores_section(results),
        precision=precision_section(results),
        appendix=appendix(results),
    )
    return vars(report)
