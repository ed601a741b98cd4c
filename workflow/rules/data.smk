rule ingest:
    """Read and check a test's responses, map and parameter files, and score the answers."""
    input:
        stale=if_stale("ingest"),
    output:
        forms=work("tests/{test}/forms.npz"),
        students=work("tests/{test}/students.npz"),
        ids=work("tests/{test}/ids.parquet"),
    params:
        reads=[
            "data_files",
            "base",
            "forms",
            "items",
            "scoring_rules",
            "model",
            "polytomous_model",
            "D",
            "id_column",
            "version_column",
            "raw_score_column",
            "ignore_columns",
            "blank",
            "codes",
            "options",
            "groups",
            "sample",
            "interventions",
        ],
    log:
        work("tests/{test}/logs/ingest.log"),
    threads: threads_by_size
    resources:
        mem_mb=memory(7),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule item_statistics:
    """The calibration sample, classical statistics and the key check."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        calibrations=calibrations_if_tailored,
        stale=if_stale("item_statistics"),
    output:
        forms=result("{test}/forms.csv"),
        form_statistics=result("{test}/form_statistics.csv"),
        item_statistics=result("{test}/item_statistics.csv"),
        options=result("{test}/options.csv"),
        exclusions=result("{test}/exclusions.csv"),
        make_up=result("{test}/make_up.csv"),
        pool_use=result("{test}/pool_use.csv"),
        paths=result("{test}/paths.csv"),
        tables=work("tests/{test}/tables/item_statistics.json"),
    params:
        reads=["flags", "min_cell", "scoring", "years"],
    log:
        work("tests/{test}/logs/item_statistics.log"),
    resources:
        mem_mb=memory(3),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule dif:
    """Differential item functioning for every group column."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        calibrations=calibrations_if_tailored,
        stale=if_stale("dif"),
    output:
        dif=result("{test}/dif.csv"),
        tables=work("tests/{test}/tables/dif.json"),
    params:
        reads=["dif", "min_cell", "scoring"],
    log:
        work("tests/{test}/logs/dif.log"),
    resources:
        mem_mb=memory(3),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)
