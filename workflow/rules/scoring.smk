rule convert:
    """New raw scores as base raw scores, under every method."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        links=earlier("tests/{test}/links.npz"),
        stale=if_stale("convert"),
    output:
        conversion=result("{test}/conversion.csv"),
        tables=work("tests/{test}/tables/convert.json"),
    params:
        reads=["scoring"],
    log:
        work("tests/{test}/logs/convert.log"),
    resources:
        mem_mb=memory(3),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule score:
    """Score tables, students' scores, impact and sensitivity."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        links=earlier("tests/{test}/links.npz"),
        ids=earlier("tests/{test}/ids.parquet"),
        stale=if_stale("score"),
    output:
        scores=work("tests/{test}/scores.csv"),
        scoring_parameters=result("{test}/scoring_parameters.csv"),
        cuts=result("{test}/cuts.csv"),
        impact=result("{test}/impact.csv"),
        sensitivity=result("{test}/sensitivity.csv"),
        score_summary=result("{test}/score_summary.csv"),
        score_frequencies=result("{test}/score_frequencies.csv"),
        move=result("{test}/move.csv"),
        standards=result("{test}/standards.csv"),
        curves=result("{test}/curves.csv"),
        routing=result("{test}/routing.csv"),
        route_precision=result("{test}/route_precision.csv"),
        tables=work("tests/{test}/tables/score.json"),
    params:
        reads=[
            "history_files",
            "history",
            "scoring",
            "scale",
            "cuts",
            "theta_cuts",
            "previous_cuts",
            "lowest_level",
            "flags",
            "min_cell",
        ],
    log:
        work("tests/{test}/logs/score.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(4),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule subscores:
    """Tables, students' scores, quality and results by group for each reporting category."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        links=earlier("tests/{test}/links.npz"),
        ids=earlier("tests/{test}/ids.parquet"),
        stale=if_stale("subscores"),
    output:
        subscores=result("private/{test}/subscores.csv"),
        subscore_table=result("{test}/subscore_table.csv"),
        subscore_quality=result("{test}/subscore_quality.csv"),
        subscore_correlations=result("{test}/subscore_correlations.csv"),
        subscore_impact=result("{test}/subscore_impact.csv"),
        rules=work("tests/{test}/subscores.npz"),
        tables=work("tests/{test}/tables/subscores.json"),
    params:
        reads=[
            "subscores",
            "scoring",
            "scale",
            "cuts",
            "theta_cuts",
            "lowest_level",
            "proficient",
        ],
    log:
        work("tests/{test}/logs/subscores.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(4),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)
