-- The other regions' rows of a generation. They are kept in the same tables, with the part's id in
-- place of the generation's, so that accounts and ids which two regions share stay apart.
CREATE TABLE part (
    id         integer GENERATED ALWAYS AS IDENTITY (START -1 INCREMENT -1) PRIMARY KEY,
    generation integer NOT NULL REFERENCES generation,
    region     text NOT NULL,
    UNIQUE (generation, region)
);
