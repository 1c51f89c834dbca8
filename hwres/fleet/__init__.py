"""Several devices that stand in for one another, by enhanced local models (Wang et al., 2024)."""
