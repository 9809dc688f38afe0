DROP TABLE messages;
DROP TABLE refunds;
DROP TABLE tickets;
DROP TABLE customers;
