"""Guarantees 9 to 14, in arithmetic that shares no code with the product.

Each check takes a `History` and yields a sentence for each fault, led by its guarantee's number.
"""

from simulation.checks import interest, payments, rails, reports, rules

OF_ANY_QUIET_MOMENT = (
    rails.floats_equal_the_counterparties_records,
    rails.no_message_was_set_aside,
    rails.the_rails_moved_only_what_was_instructed,
    rails.payouts_name_the_holder,
    rules.no_journal_is_unexplained,
    rules.payments_fail_only_for_causes_that_were_there,
    rules.no_credit_is_spent_before_its_date,
    rules.no_rate_jumps_or_lets_a_round_trip_gain,
    reports.reports_are_gross,
)
# These hold only once freezes are lifted, debts collected and a cycle of interest has ended.
OF_THE_END = (
    *OF_ANY_QUIET_MOMENT,
    payments.each_instruction_had_its_effect_once,
    payments.each_credit_from_the_bank_was_booked_once,
    payments.each_loan_was_paid_out_once,
    interest.interest_is_what_the_balances_earned,
)
