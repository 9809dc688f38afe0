ALTER TABLE kinds ADD COLUMN span interval, ADD COLUMN clock time, ADD COLUMN address inet, ADD COLUMN during int8range;
