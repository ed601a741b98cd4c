"""What the rules need around Snakemake: staleness by content, safe writes, and quick workers."""
