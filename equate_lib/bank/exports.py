"""Files for a second party: covariances, and the official parameters in other programs' layouts."""

from collections.abc import Iterator

from equate_lib.equating import Test
from equate_lib.linking.linked_forms import Links, Screening
from equate_lib.models.export import mirt_table, winsteps_anchor_files
from equate_lib.models.tables import covariance_table
from equate_lib.results.schema import as_csv


def replicator_files(test: Test, screening: Screening, links: Links) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. Winsteps entry numbers count the form's operational items."""
    for name, form in test.forms.items():
        own, linked = screening.calibrations[name].estimates, links.forms[name].estimates
        ids = [id for id, entry in form.entries.items() if entry.sets_scale and id in own.items]
        if not ids:
            continue
        items = (own if name == test.config.base else linked).items.select(ids)
        yield f"{name}.mirt.csv", as_csv(mirt_table(items), 15)
        if form.has_responses and form.given is None and not form.is_adaptive:
            own = own.select(ids)
            yield (
                f"{name}.covariance.csv",
                as_csv(
                    covariance_table(own.items, test.config.D, own.errors).reset_index(
                        names="parameter"
                    ),
                    6,
                ),
            )
        min_scores = {id: int(min(form.entries[id].item.points or [0])) for id in ids}
        views = {name: winsteps_anchor_files(items, min_scores=min_scores)}
        if anchors := screening.used.get(name):
            fixed = links.forms[test.config.link_target(name)].estimates.items.select(anchors)
            views[f"{name}.anchors"] = winsteps_anchor_files(
                fixed, [ids.index(id) + 1 for id in anchors], min_scores
            )
        for stem, files in views.items():
            for suffix, text in zip(("iafile", "safile"), files or (), strict=False):
                yield f"{stem}.{suffix}.txt", text.encode()
