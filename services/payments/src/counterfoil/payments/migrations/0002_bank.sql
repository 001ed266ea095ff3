-- What has been left for the bank, written in the transaction of its outbox row.
CREATE TABLE bank_transfer (
    -- Every id in the message can be turned into this one.
    uetr   uuid PRIMARY KEY,
    key    uuid NOT NULL,
    copies integer NOT NULL DEFAULT 1
);
