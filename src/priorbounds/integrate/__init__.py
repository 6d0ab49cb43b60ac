"""Turn measures into weighted points: quadrature, importance sampling, and propriety."""
