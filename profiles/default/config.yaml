# Snakemake reads this by itself when run from a checkout, and `equate run` passes it on.

# One test's bad file must not stop the other tests.
keep-going: true
# The workflow knows from content what is stale, and holds a lock that a kill cannot leave behind.
# Rules that you add go by file times.
rerun-triggers: mtime
drop-metadata: true
rerun-incomplete: true
nolock: true
# Each rule only waits for a worker process, so it needs no second Snakemake to run in.
force-use-threads: true
scheduler: greedy
