"""Methods for models with clocks. `docs/methods/clocks.md` says which models each covers."""
