"""Side-by-side timings. `docs/performance.md` has the method and the figures."""
