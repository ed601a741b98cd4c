rule withdraw_stale:
    """Remove every result whose inputs, settings or code have changed, before any is made again."""
    input:
        surveyed=lambda wildcards: folder.mark_of_survey,
    output:
        withdrawn=touch(result(WITHDRAWN)),
    log:
        work("logs/withdraw_stale.log"),
    localrule: True
    run:
        folder.survey.withdraw_stale()


onstart:
    folder.start()


onsuccess:
    cancel_scheduler_timers()


onerror:
    folder.go_on_without_failed_tests(whole_run="targeted" not in config)
