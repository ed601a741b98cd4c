rule anchor_drift:
    """Screen the anchors and settle the set that every method uses."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        calibrations=earlier("tests/{test}/calibrations.npz"),
        stale=if_stale("anchor_drift"),
    output:
        screening=work("tests/{test}/screening.npz"),
        anchor_trail=result("{test}/anchor_trail.csv"),
        parameter_drift=result("{test}/parameter_drift.csv"),
        anchor_checks=result("{test}/anchor_checks.csv"),
        pool_drift=result("{test}/pool_drift.csv"),
        tables=work("tests/{test}/tables/anchor_drift.json"),
    params:
        reads=["anchors", "linking", "min_cell"],
    log:
        work("tests/{test}/logs/anchor_drift.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(3),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule link:
    """Put the forms on the base scale by one method, with its errors."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        stale=if_stale("link"),
    output:
        solution=work("tests/{test}/links/{method}.npz"),
    params:
        reads=["years"],
    log:
        work("tests/{test}/logs/link/{method}.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(4),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule link_all_anchors:
    """The official method with no anchor dropped, to show what dropping did."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        stale=if_stale("link_all_anchors"),
    output:
        solution=work("tests/{test}/all_anchors.npz"),
    params:
        reads=["years"],
    log:
        work("tests/{test}/logs/link_all_anchors.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(4),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule compare_methods:
    """Set the methods' constants and parameters side by side."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        solutions=link_by_each_method,
        all_anchors=earlier("tests/{test}/all_anchors.npz"),
        stale=if_stale("compare_methods"),
    output:
        links=work("tests/{test}/links.npz"),
        calibration=result("{test}/calibration.csv"),
        populations=result("{test}/populations.csv"),
        parameters=result("{test}/parameters.csv"),
        remedies=result("{test}/remedies.csv"),
        linking=result("{test}/linking.csv"),
        not_applicable=result("{test}/not_applicable.csv"),
        tables=work("tests/{test}/tables/compare_methods.json"),
    log:
        work("tests/{test}/logs/compare_methods.log"),
    resources:
        mem_mb=memory(1),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule anchor_table:
    """Each anchor's drift, its influence on the link and its DIF."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        screening=earlier("tests/{test}/screening.npz"),
        links=earlier("tests/{test}/links.npz"),
        dif=earlier("tests/{test}/tables/dif.json"),
        stale=if_stale("anchor_table"),
    output:
        anchors=result("{test}/anchors.csv"),
        tables=work("tests/{test}/tables/anchor_table.json"),
    log:
        work("tests/{test}/logs/anchor_table.log"),
    resources:
        mem_mb=memory(1),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)
