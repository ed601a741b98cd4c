rule calibrate:
    """One form's item parameters on its own scale, with their errors."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        stale=if_stale("calibrate"),
    output:
        calibration=work("tests/{test}/calibrations/{form}.npz"),
    params:
        reads=["calibration", "min_cell"],
    log:
        work("tests/{test}/logs/calibrate/{form}.log"),
    threads: threads_by_size
    resources:
        mem_mb=memory(3),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule match_shapes:
    """Where one form's abilities are not normal, calibrate the others with a smooth density too."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        calibrations=calibration_of_each_form,
        stale=if_stale("match_shapes"),
    output:
        calibrations=work("tests/{test}/calibrations.npz"),
    log:
        work("tests/{test}/logs/match_shapes.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(3),
    priority: 1
    run:
        run_script(rule, input, output, params, wildcards, log, threads)


rule item_fit:
    """Fit, local dependence and dimensionality of those calibrations."""
    input:
        forms=earlier("tests/{test}/forms.npz"),
        students=earlier("tests/{test}/students.npz"),
        calibrations=earlier("tests/{test}/calibrations.npz"),
        stale=if_stale("item_fit"),
    output:
        item_fit=result("{test}/item_fit.csv"),
        form_fit=result("{test}/form_fit.csv"),
        tables=work("tests/{test}/tables/item_fit.json"),
    params:
        reads=["flags", "min_cell"],
    log:
        work("tests/{test}/logs/item_fit.log"),
    threads: threads_beside_others
    resources:
        mem_mb=memory(3),
    run:
        run_script(rule, input, output, params, wildcards, log, threads)
