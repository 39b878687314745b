"""SDNet (Zhu et al. 2018)."""
