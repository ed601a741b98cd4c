# yaml-language-server: $schema=config.schema.json
# Run with: equate run config.yaml --out results
# Paths are relative to this file. Only tests, base and forms are required.
program: Example State Assessment
year: 2027

tests:
  briggs:
    title: Briggs's two forms
    conventions: textbook             # as the chapter assumes; `equate init` leaves this line out
    base: y2026                       # the form whose scale is kept
    forms:
      y2026: {responses: briggs/form1.csv}
      y2027: {responses: briggs/form2.csv}

    # The years, the scale and the cuts are illustrative: the chapter has none.
    scale: {slope: 25, intercept: 500, loss: 400, hoss: 600}
    cuts: {Level 2: 480, Level 3: 505, Level 4: 530}

    # Some other settings. Remove the # to use one.
    # items: map.csv                  # keys, models, roles and versions of the items
    # model: 2pl                      # or rasch, 1pl, 3pl, nrm
    # blank: omitted                  # or not_presented; needed if the files have blanks
    # groups: {sex: M}                # a column and its reference group, for DIF and impact
    # linking: {official: stocking_lord}
    # anchors:
    #   decisions:
    #     - {item: Item_7, action: drop, reason: The item was released, by: Content review}
