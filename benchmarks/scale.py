"""The product by itself on simulated programs: commands, stages, sizes, formats and Python calls.

python benchmarks/scale.py [commands] [stages] [growth] [shapes] [adaptive] [reading] [calls]
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv
import pyreadstat
import yaml
from measure import EQUATE, gigabytes, heading, options, row, run, seconds

import equate_lib as eq
from equate_lib import bundled
from equate_lib.config.loading import load_config
from equate_lib.ingest.ingestion import ingest
from equate_lib.runner.plan import Inputs

Simulate = Callable[[str], Path]
STATE_TEST = (
    "--model 3pl --items 52 --polytomous 8 --anchors 20 --drift 2 --dif 1 --groups 4 "
    "--versions 10 --students 100000"
)


def simulate(folder: Path, seed: int, design: str) -> Path:
    target = folder / str(len(list(folder.iterdir())))
    run(EQUATE, "simulate", "--out", target, "--seed", seed, *design.split())
    return target / "config.yaml"


def equate_run(config: Path) -> list[object]:
    return [EQUATE, "run", config, "--out", config.with_name("results")]


def timed(name: str, arguments: list[object], repeats: int = 1) -> None:
    row(name, f"{seconds(partial(run, *arguments), repeats):.2f}")


def commands(simulated: Simulate) -> None:
    heading("Command", "Seconds")
    program = simulated(f"{STATE_TEST} --tests 12")
    results, example = program.with_name("results"), program.parent / "example" / "config.yaml"
    run(EQUATE, "init", example.parent)
    timed("`equate --help`", [EQUATE, "--help"], 5)
    timed("The Briggs example", equate_run(example))
    snakemake = [EQUATE.with_name("snakemake"), "-s", bundled.ROOT / "Snakefile"]
    snakemake += [
        "--configfile",
        example,
        "--cores",
        "all",
        "--directory",
        example.parent / "plain",
    ]
    timed("The same by plain `snakemake`", snakemake)
    timed("`equate verify` of it", [EQUATE, "verify", example.with_name("results")])
    timed("12 tests: `equate check`", [EQUATE, "check", program])
    timed("12 tests: `equate run`", equate_run(program))
    timed("12 tests: a rerun with nothing changed", equate_run(program), 3)
    settings = yaml.safe_load(program.read_text())
    anchor = pd.read_csv(results / "test1" / "anchors.csv").query("used")["item"].iloc[0]
    decision = {"item": anchor, "action": "drop", "reason": "Released"}
    settings["tests"]["test1"]["anchors"] = {"decisions": [decision]}
    program.write_text(yaml.safe_dump(settings, sort_keys=False))
    timed("12 tests: a rerun after one anchor decision", equate_run(program))
    timed("12 tests: `equate compare`", [EQUATE, "compare", results, results])
    timed("12 tests: `equate archive`", [EQUATE, "archive", results])
    timed("12 tests: `equate verify`", [EQUATE, "verify", results])


def stages(simulated: Simulate) -> None:
    """On one core the jobs run one after another, so the time between two ends is the later's."""
    heading("Job of one such test, on one core", "Seconds")
    arguments = [*map(str, equate_run(simulated(STATE_TEST))), "--cores", "1"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        last, prefix = time.perf_counter(), "start-up and "
        for line in process.stderr:
            job, now = (
                line.decode().strip().split("] ")[1].replace(" test1", ""),
                time.perf_counter(),
            )
            row(prefix + job, f"{now - last:.2f}")
            last, prefix = now, ""


def growth(simulated: Simulate) -> None:
    heading("One test of 60 items", "Seconds", "Largest process, GB")
    for name, design in {
        "100,000 students a form": "",
        "1,000,000 students a form": "--students 1000000",
        "100,000, with 3 versions of 5 field-test items": "--versions 3",
        "100,000, with 30 such versions": "--versions 30",
        "100,000 in each of 10 years, concurrently too": "--years 10",
    }.items():
        config = simulated(f"--items 60 --anchors 20 --students 100000 {design}")
        taken = seconds(partial(run, *equate_run(config)))
        shutil.rmtree(config.with_name("results"))
        row(name, f"{taken:.1f}", f"{gigabytes(*equate_run(config))[0]:.2f}")


def shapes(simulated: Simulate) -> None:
    heading("One test", "Seconds", "Times the first", "Largest process, GB")
    wide = "--model 3pl --items 500 --anchors 300 --drift 15 --students 3000"
    configs = {
        "A pair of 20,000 x 60": simulated("--items 60 --anchors 20 --students 20000"),
        "A chain of 40 forms of 1,000 x 30": simulated(
            "--years 40 --items 30 --anchors 12 --students 1000"
        ),
        "3,000 x 500, with 300 anchors": simulated(wide),
        "A matrix design with 437 anchors": matrix_design(simulated),
        "A pool of 600 linked to its bank": pool(simulated, 600),
        "A pool of 1,500 linked to its bank": pool(simulated, 1500),
    }
    time_runs(configs)


def time_runs(configs: dict[str, Path]) -> None:
    first = 0.0
    for name, config in configs.items():
        taken = seconds(partial(run, *equate_run(config)))
        first = first or taken
        shutil.rmtree(config.with_name("results"))
        peak = gigabytes(*equate_run(config))[0]
        row(name, f"{taken:.1f}", f"{taken / first:.1f}", f"{peak:.2f}")


def adaptive(simulated: Simulate) -> None:
    heading("One test, from CSV to PDF", "Seconds", "Times the first", "Largest process, GB")
    of_a_pool = "--delivery adaptive --model 3pl --polytomous 4 --years 1"
    workload = f"{of_a_pool} --items 40 --pool 600 --students 20000 --groups 0"
    small, recalibrated = simulated(workload), simulated(workload)
    change_test(recalibrated, linking={"official": "stocking_lord"})
    large = f"{of_a_pool} --items 45 --pool 1500 --students 300000"
    plain = simulated(f"{large} --groups 0")
    change_test(plain, items=None)
    time_runs(
        {
            "A pair of 20,000 x 60": simulated("--items 60 --anchors 20 --students 20000"),
            "Adaptive, 20,000 x 40 of 600": small,
            "The same, recalibrated": recalibrated,
            "Adaptive, 300,000 x 45 of 1,500": plain,
            "The same with 2 groups, 4 subscores and drift": simulated(
                f"{large} --groups 2 --drift 30"
            ),
            "Multistage, a pair of 100,000 x 45 of 105": simulated(
                "--delivery multistage --items 45 --anchors 42 --students 100000"
            ),
        }
    )
    heading("Python call, 20,000 x 40 of 600", "Seconds")
    frame = pd.read_csv(small.parent / "test1/y2027.csv")
    frame = frame.pivot(index="id", columns="item", values="response")
    bank = pd.read_csv(small.parent / "test1/bank.csv")
    models = bank.set_index("item")["model"][frame.columns].to_dict()
    for name, call in {
        "`calibrate`": partial(eq.calibrate, frame, models),
        "`abilities`, ML": partial(eq.abilities, frame, bank, "ml"),
        "`abilities`, EAP": partial(eq.abilities, frame, bank, "eap"),
    }.items():
        row(name, f"{seconds(call, 3):.2f}")


def matrix_design(simulated: Simulate) -> Path:
    """Each of 8,000 students a year sees two of 23 blocks of 20 items."""
    config = simulated("--items 460 --anchors 437 --drift 10 --students 8000 --groups 0")
    student, block = np.arange(8000)[:, None], np.arange(460) // 20
    second = student + np.where(student % 46 < 23, 1, 5)
    for year in ("y2026", "y2027"):
        show_only(config, year, (block == student % 23) | (block == second % 23))
    change_test(config, blank="not_presented")
    return config


def pool(simulated: Simulate, size: int) -> Path:
    """Each of 20,000 students sees about 45 items at random. The bank holds the true parameters."""
    items = f"--model 3pl --items {size} --polytomous {size // 10} --anchors {size - 10}"
    config = simulated(f"{items} --students 20000 --groups 0")
    show_only(config, "y2027", np.random.default_rng(size).random((20000, size)) < 45 / size)
    change_test(
        config,
        blank="not_presented",
        forms={
            "y2026": {"parameters": "test1/truth/y2026_parameters.csv"},
            "y2027": {"responses": "test1/y2027.csv"},
        },
        linking={"methods": ["mean_mean", "mean_sigma", "haebara", "stocking_lord"]},
    )
    return config


def show_only(config: Path, form: str, shown: np.ndarray) -> None:
    """Blanks the form's responses outside the (student, item) mask."""
    path = config.parent / "test1" / f"{form}.csv"
    pd.read_csv(path, index_col="id").astype("Int8").where(shown).to_csv(path)


def change_test(config: Path, **changes: object) -> None:
    settings = yaml.safe_load(config.read_text())
    settings["tests"]["test1"] |= changes
    config.write_text(yaml.safe_dump(settings, sort_keys=False))


def reading(simulated: Simulate) -> None:
    heading("Ingestion of 70 items", "Students", "Seconds")
    config = simulated("--items 70 --years 1 --students 1000000")
    source, settings = config.parent / "test1" / "y2027.csv", yaml.safe_load(config.read_text())
    row(
        "pyarrow's parse alone",
        "1,000,000",
        f"{seconds(partial(pyarrow.csv.read_csv, source), 5):.2f}",
    )

    def ingested(name: str, students: int, responses: object, repeats: int = 1) -> None:
        settings["tests"]["test1"]["forms"]["y2027"]["responses"] = responses
        config.write_text(yaml.safe_dump(settings, sort_keys=False))
        call = partial(ingest, load_config(config).tests["test1"], Inputs.beside(config))
        row(name, f"{students:,}", f"{seconds(call, repeats):.2f}")

    ingested("CSV", 1_000_000, str(source), 5)
    peak = gigabytes(EQUATE, "check", config)[0]
    frame = pd.read_csv(source, nrows=100_000)
    items = frame.columns[2:]
    strings = frame[["id", "sex"]].assign(answers=frame[items].astype(str).sum(axis=1))
    long = frame.melt(["id", "sex"], var_name="item", value_name="response")
    spans = {"id": [1, 8], "sex": [9, 9], "answers": [10, 79]}
    in_strings = {"string_column": "answers"}
    for name, file, write, keys in (
        ("CSV", "a.csv", partial(frame.to_csv, index=False), {}),
        ("Gzip", "a.csv.gz", partial(frame.to_csv, index=False), {}),
        ("Parquet", "a.parquet", frame.to_parquet, {}),
        ("Response strings", "s.csv", partial(strings.to_csv, index=False), in_strings),
        (
            "Fixed width",
            "s.dat",
            lambda path: path.write_text("\n".join(strings.astype(str).sum(axis=1))),
            in_strings | {"fixed_width": spans},
        ),
        ("Long", "l.csv", partial(long.to_csv, index=False), {}),
        ("SPSS", "a.sav", partial(pyreadstat.write_sav, frame), {}),
        ("Excel", "a.xlsx", partial(frame.to_excel, index=False, engine="xlsxwriter"), {}),
    ):
        write(config.parent / file)
        ingested(name, len(frame), {"file": file, **keys})
    print(f"\n`equate check` of the 1,000,000 peaks at {peak:.2f} GB.")


def calls(simulated: Simulate) -> None:
    heading("Python call, 2,000 students by 40 items", "Milliseconds")
    folder = simulated("--groups 0").parent / "test1"
    old, frame = (pd.read_csv(folder / f"y{year}.csv", index_col="id") for year in (2026, 2027))
    base, new = (eq.calibrate(x, standard_errors=True).parameters for x in (old, frame))
    load = partial(run, sys.executable, "-c", "from equate_lib import calibrate")
    for name, call in {
        "Starting Python and importing": load,
        "`calibrate`": partial(eq.calibrate, frame),
        "`calibrate` with errors": partial(eq.calibrate, frame, standard_errors=True),
        "`link`": partial(eq.link, base, new),
        "`abilities`": partial(eq.abilities, frame, new),
        "`convert`": partial(eq.convert, base, new),
    }.items():
        row(name, f"{1000 * seconds(call, 9):.0f}")


def main() -> None:
    parts = {
        part.__name__: part for part in (commands, stages, growth, shapes, adaptive, reading, calls)
    }
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    given = parser.parse_args()
    for name in given.parts:
        with TemporaryDirectory() as folder:
            parts[name](partial(simulate, Path(folder), given.seed))


if __name__ == "__main__":
    main()
