CREATE TABLE reference_counter (
    name text PRIMARY KEY,
    last bigint NOT NULL
);
