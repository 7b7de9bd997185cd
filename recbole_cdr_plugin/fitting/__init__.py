"""What every estimator is fitted with: stages, and choices made on validation users."""
