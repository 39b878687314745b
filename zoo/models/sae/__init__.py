"""Select, Answer and Explain (Tu et al. 2020)."""
