-- While an erasure closes a customer's accounts, no new one is opened. It lapses if the erasure dies.
ALTER TABLE customer ADD erasing_until timestamptz;
