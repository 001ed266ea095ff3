"""`counterfoil export`: the books at one moment, as CSV or Beancount."""
