"""Large-N simulations: section 5 of the 1981 paper, run as an experiment."""
