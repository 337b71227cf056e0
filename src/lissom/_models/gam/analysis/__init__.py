"""What follows a fit: design matrices, residuals, checks of the fit and contrasts."""
