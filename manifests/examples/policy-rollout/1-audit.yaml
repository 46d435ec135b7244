# Chart values, step 1 of 3. Nobody is bothered yet; `podprof audit` lists what would be.
policy:
  mode: audit
