-- Two made-up tables for docs/database.md. Customers stop logging in some weeks before they cancel.
CREATE TEMP TABLE people AS
  SELECT 'C' || n AS customer_id, n % 3 AS tier, current_date - (random() * 900)::int AS joined,
         30 - (600 * ln(1 - random()))::int AS stays
  FROM generate_series(1, 1500) AS n;
CREATE TABLE subscriptions AS
  SELECT customer_id, (ARRAY['Solo', 'Team', 'Company'])[tier + 1] AS plan, 20 + 60 * tier AS mrr,
         joined AS signup_date,
         CASE WHEN joined + stays <= current_date THEN joined + stays END AS cancel_date
  FROM people;
CREATE TABLE logins AS
  SELECT customer_id, joined + day AS login_date
  FROM people, generate_series(0, least(stays - 60, current_date - joined), 7) AS day;
