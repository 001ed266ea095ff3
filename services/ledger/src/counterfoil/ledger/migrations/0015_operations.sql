-- The payments that keep an account from closing although none of their money is in transit: a
-- charge at the acquirer, a payment to another region, or money in suspense. It is no part of the
-- books, and `counterfoil recover` sets it again from payments.
CREATE TABLE operation (
    id      uuid PRIMARY KEY,
    -- NULL once it has ended. The row stays, so that a late copy of its beginning does nothing.
    account integer
);
CREATE INDEX ON operation (account) WHERE account IS NOT NULL;
