"""Exports under their real headers, with made-up rows, need no options.

The headers are those that public importers of each export check for.
"""

import pytest

from tests.tables.files import bought, customers, purchases, roles
from tests.tables.shop import CUSTOMERS, ORDERS, SALES, counted, export, warned

ALL = (CUSTOMERS, len(ORDERS), SALES)
# In the layouts that have a status, every tenth order comes to nothing.
PAID = [order for order in ORDERS if order.number % 10]
PAID_SALES = sum(order.worth for order in PAID)
ALL_PAID = (CUSTOMERS, len(PAID), PAID_SALES)
# Where an order's number ends in 3, 1.50 of it was paid back.
LESS_REFUNDS = (*ALL_PAID[:2], PAID_SALES - 1.5 * sum(it.number % 10 == 3 for it in ORDERS))
REFUND = "1.5 * (n % 10 == 3)"

_ADDRESS = "Name,Street,Address1,Address2,Company,City,Zip,Province,Country,Phone"
SHOPIFY = ",".join(
    [
        "Name,Email,Financial Status,Paid at,Fulfillment Status,Fulfilled at,Accepts Marketing",
        "Currency,Subtotal,Shipping,Taxes,Total,Discount Code,Discount Amount,Shipping Method",
        "Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem compare at price",
        "Lineitem sku,Lineitem requires shipping,Lineitem taxable,Lineitem fulfillment status",
        *(f"{to} {part}" for to in ("Billing", "Shipping") for part in _ADDRESS.split(",")),
        "Notes,Note Attributes,Cancelled at,Payment Method,Payment Reference,Refunded Amount",
        "Vendor,Outstanding Balance,Employee,Location,Device ID,Id,Tags,Risk Level,Source",
        "Lineitem discount",
        *(f"Tax {number} Name,Tax {number} Value" for number in range(1, 6)),
        "Phone,Receipt Number,Duties,Billing Province Name,Shipping Province Name,Payment ID",
        "Payment Terms Name,Next Payment Due At,Payment References",
    ]
)


def shopify(discount="0"):
    of_order = {
        "Financial Status": "{0: 'voided', 3: 'partially_refunded'}.get(n % 10, 'paid')",
        "Paid at": "f'{day} 10:01:00 -0500'",
        "Currency": "'USD'",
        "Subtotal": f"worth - {discount}",
        "Shipping": "4.0",
        "Taxes": "worth * 0.2",
        "Total": f"worth * 1.2 + 4 - {discount}",
        "Discount Amount": discount,
        "Tax 1 Value": "worth * 0.2",
        "Billing Name": "name",
        "Refunded Amount": REFUND,
        "Id": "5_000_000 + n",
        "Payment ID": "f'r{n}Qz'",
    }
    of_line = {
        "Name": "f'#{n}'",
        "Email": "mail",
        "Created at": "f'{day} 10:00:00 -0500'",
        "Lineitem quantity": "count",
        "Lineitem name": "item",
        "Lineitem price": "price",
        "Lineitem compare at price": "price + 2",
        "Lineitem sku": "item.upper() * (price > 5)",
        "Lineitem discount": "0.0",
    }
    return export(SHOPIFY, of_order | of_line, per_item=True, once=of_order)


WOOCOMMERCE_ITEMS = export(
    "Order Number,Order Status,Order Date,Customer Note,First Name (Billing),Last Name (Billing),"
    "Company (Billing),Email (Billing),Phone (Billing),Payment Method Title,Cart Discount Amount,"
    "Order Subtotal Amount,Order Shipping Amount,Order Refund Amount,Order Total Amount,"
    "Order Total Tax Amount,SKU,Item #,Item Name,Quantity (- Refund),Item Cost,Coupon Code",
    {
        "Order Number": "n",
        "Order Status": "'Completed' if n % 10 else 'Failed'",
        "Order Date": "f'{day} 10:00'",
        "Email (Billing)": "mail.title() if n % 2 else mail",
        # One more of the first item was bought, and paid back.
        "Order Subtotal Amount": "worth + 7 * (n % 10 == 3)",
        "Order Refund Amount": "7 * (n % 10 == 3)",
        "Order Total Amount": "worth + 7 * (n % 10 == 3) + 4",
        "Item #": "place + 1",
        "Item Name": "item",
        "Quantity (- Refund)": "count",
        "Item Cost": "price",
    },
    per_item=True,
)
WOOCOMMERCE_ORDERS = export(
    "Date,Order #,N. Revenue (formatted),Status,Customer,Customer type,Product(s),Items sold,"
    "Coupon(s),Net Sales,Attribution",
    {
        "Date": "day",
        "Order #": "n",
        "N. Revenue (formatted)": "f'${worth:.2f}'",
        "Status": "'completed'",
        "Customer": "name",
        "Customer type": "'new' if n % 4 else 'returning'",
        "Product(s)": "', '.join(f'{count}× {item}' for item, count in items.items())",
        "Items sold": "sum(items.values())",
        "Net Sales": "worth",
    },
)
STRIPE = export(
    "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Converted Amount,"
    "Converted Amount Refunded,Converted Currency,Decline Reason,Description,Fee,"
    "Refunded date (UTC),Statement Descriptor,Status,Seller Message,Taxes On Fee,Card ID,"
    "Customer ID,Customer Description,Customer Email,Invoice ID,Transfer",
    {
        "id": "f'ch_{n}'",
        "Created date (UTC)": "f'{day} 10:00:00'",
        "Amount": "worth * (1 if buyer % 5 else 150)",
        "Amount Refunded": f"{REFUND} * (1 if buyer % 5 else 150)",
        "Currency": "'usd' if buyer % 5 else 'jpy'",
        "Captured": "n % 10 > 0",
        "Converted Amount": "worth",
        "Converted Amount Refunded": REFUND,
        "Converted Currency": "'usd'",
        "Description": "'Payment for Invoice'",
        "Fee": "0.3 + worth * 0.029",
        "Refunded date (UTC)": "later if n % 10 == 3 else ''",
        "Status": "'Paid' if n % 10 else 'requires_payment_method'",
        "Card ID": "f'pm_{n}'",
        "Customer ID": "f'cus_{buyer}' if buyer % 3 and n % 7 else ''",
        "Customer Email": "mail",
        "Invoice ID": "f'in_{n}' if n % 3 else ''",
    },
)
PAYPAL = export(
    "Date,Time,TimeZone,Name,Type,Status,Currency,Gross,Fee,Net,From Email Address,"
    "To Email Address,Transaction ID,Reference Txn ID,Receipt ID,Balance,Balance Impact",
    {
        "Date": "f'{day:%m/%d/%Y}'",
        "Time": "'10:15:30'",
        "Name": "name",
        "Type": "'Express Checkout Payment'",
        "Status": "'Completed' if n % 10 else 'Denied'",
        "Currency": "'USD'",
        "Gross": "worth",
        "Fee": "-0.3 - round(worth * 0.03, 2)",
        "Net": "worth - 0.3 - round(worth * 0.03, 2)",
        "From Email Address": "mail",
        "To Email Address": "'shop@example.com'",
        "Transaction ID": "f'7AB{n}'",
        "Balance": "n * 3.5",
        "Balance Impact": "'Credit'",
    },
)
SQUARE = export(
    "Date,Time,Time Zone,Category,Item,Qty,Price Point Name,SKU,Modifiers Applied,Gross Sales,"
    "Discounts,Net Sales,Tax,Transaction ID,Payment ID,Device Name,Notes,Details,Event Type,"
    "Location,Dining Option,Customer ID,Customer Name,Customer Reference ID,Unit,Count",
    {
        "Date": "day",
        "Item": "item",
        "Qty": "float(count)",
        "Gross Sales": "f'${price * count + 1:.2f}'",
        "Discounts": "'-$1.00'",
        "Net Sales": "f'${price * count:.2f}'",
        "Tax": "'$0.50'",
        "Transaction ID": "f'T{n}'",
        "Payment ID": "f'P{n}'",
        "Event Type": "'Payment'",
        "Customer ID": "f'K{buyer}'",
        "Customer Name": "name",
        "Count": "count",
    },
    per_item=True,
)
ETSY = export(
    "Sale Date,Order ID,Buyer User ID,Full Name,Number of Items,Payment Method,Date Shipped,"
    "Currency,Order Value,Coupon Code,Discount Amount,Shipping Discount,Shipping,Sales Tax,"
    "Order Total,Status,Card Processing Fees,Order Net,Adjusted Order Total,"
    "Adjusted Card Processing Fees,Adjusted Net Order Amount,Buyer,Order Type,Payment Type,SKU",
    {
        "Sale Date": "f'{day:%m/%d/%y}'",
        "Order ID": "3_400_000_000 + n",
        "Buyer User ID": "f'u{buyer}'",
        "Full Name": "name",
        "Currency": "'USD'",
        "Order Value": "worth",
        "Shipping": "5.0",
        "Sales Tax": "1.0",
        "Order Total": "worth + 6",
        "Card Processing Fees": "0.85",
        "Order Net": "worth + 5 - 0.85",
        "Adjusted Order Total": "0.0",
        "Adjusted Net Order Amount": "0.0",
        "Buyer": "name",
        "Payment Type": "'Credit' if n % 2 else 'PayPal'",
    },
)
AMAZON = export(
    "order-id,order-item-id,purchase-date,payments-date,buyer-email,buyer-name,buyer-phone-number,"
    "sku,product-name,quantity-purchased,currency,item-price,item-tax,shipping-price,shipping-tax",
    {
        "order-id": "f'111-2222222-{n}'",
        "order-item-id": "n * 100 + place",
        "purchase-date": "f'{day}T10:00:00+00:00'",
        "payments-date": "f'{day}T10:00:00+00:00'",
        "buyer-email": "mail",
        "buyer-name": "name",
        "sku": "item.upper()",
        "product-name": "item",
        "quantity-purchased": "count",
        "currency": "'USD'",
        "item-price": "price * count",
        "shipping-price": "3.99",
    },
    per_item=True,
)
MAGENTO = export(
    "ID,Purchase Point,Purchase Date,Bill-to Name,Ship-to Name,Grand Total (Base),"
    "Grand Total (Purchased),Status,Customer Email,Customer Group,Customer Name,Payment Method",
    {
        "ID": "f'{n:09}'",
        "Purchase Date": "f'{day:%b %d, %Y} 10:00:00 AM'",
        "Bill-to Name": "name",
        "Grand Total (Base)": "f'${worth:.2f}'",
        "Grand Total (Purchased)": "f'${worth:.2f}' if buyer % 2 else f'£{worth * 0.8:.2f}'",
        "Status": "'Complete' if n % 10 else 'Canceled'",
        "Customer Email": "mail",
        "Customer Group": "'General'",
        "Customer Name": "name",
    },
)
XERO = export(
    "ContactName,EmailAddress,InvoiceNumber,Reference,InvoiceDate,DueDate,Total,InvoiceAmountPaid,"
    "InvoiceAmountDue,InventoryItemCode,Description,Quantity,UnitAmount,Discount,AccountCode,"
    "TaxType,TaxAmount,Currency,Status",
    {
        "ContactName": "name",
        "EmailAddress": "mail if buyer % 3 else ''",
        "InvoiceNumber": "f'INV-{n}'",
        "InvoiceDate": "f'{day:%d/%m/%Y}'",
        "DueDate": "f'{later:%d/%m/%Y}'",
        "Total": "worth * 1.2",
        "InvoiceAmountPaid": "worth * 1.2",
        "InvoiceAmountDue": "0.0",
        "Description": "item",
        "Quantity": "count",
        "UnitAmount": "price",
        "AccountCode": "200 + place",
        "Currency": "'GBP'",
        "Status": "'Paid' if n % 10 else 'Voided'",
    },
    per_item=True,
)
_STAGE = "'Closed Won' if n % 10 else ['Closed Lost', 'Qualified To Buy'][n % 20 == 0]"
HUBSPOT_DEALS = export(
    "Record ID,Deal Name,Deal Stage,Close Date,Deal owner,Amount,Associated Company,"
    "Associated Company IDs",
    {
        "Record ID": "18_000_000_000 + n",
        "Deal Name": "f'{name} deal {n}'",
        "Deal Stage": _STAGE,
        "Close Date": "f'{day} 10:18'",
        "Deal owner": "f'Rep {n % 7}'",
        "Amount": "worth",
        "Associated Company": "f'{name} Ltd'",
        "Associated Company IDs": "9_000_000_000 + buyer",
    },
)
ZOHO_DEALS = export(
    "Record Id,Deal Name,Account Name,Account Name.id,Contact Name,Stage,Closing Date,Amount",
    {
        "Record Id": "4_876_876_000_000_000 + n",
        "Deal Name": "f'Deal {n}'",
        "Account Name": "f'{name} Ltd'",
        "Account Name.id": "4_876_876_000_100_000 + buyer",
        "Stage": _STAGE,
        "Closing Date": "day",
        "Amount": "worth",
    },
)
SALESFORCE_REPORT = (
    export(
        "Opportunity Owner,Account Name,Opportunity Name,Stage,Fiscal Period,Amount,"
        "Expected Revenue,Probability (%),Age,Close Date,Created Date,Next Step,Lead Source,Type",
        {
            "Opportunity Owner": "f'Rep {n % 7}'",
            "Account Name": "f'{name} Ltd'",
            "Opportunity Name": "f'Deal {n}'",
            "Stage": _STAGE,
            "Amount": "worth",
            "Expected Revenue": "worth * (1 if n % 10 else 0.1)",
            "Close Date": "f'{day.month}/{day.day}/{day.year}'",
            "Type": "'New Customer'",
        },
    )
    + '\n\n"Opportunities"\n"Confidential - Do Not Distribute"\n"Generated By:  Al"\n"Acme"\n'
)

PRODUCTS = ["Cap", "Jar", "Mug", "Pen", "Rug", "Tea"]
LOGS = {
    "shopify": (shopify(), LESS_REFUNDS, PRODUCTS, ["Lineitem price", "Total"]),
    "shopify with discounts": (
        shopify(discount="n % 2"),
        (*LESS_REFUNDS[:2], LESS_REFUNDS[2] - sum(it.number % 2 for it in PAID)),
        PRODUCTS,
        ["Subtotal", "Lineitem price", "Total"],
    ),
    "woocommerce items": (WOOCOMMERCE_ITEMS, ALL_PAID, PRODUCTS, ...),
    "woocommerce orders": (WOOCOMMERCE_ORDERS, ALL, PRODUCTS, None),
    "stripe": (STRIPE, LESS_REFUNDS, None, None),
    "paypal": (PAYPAL, ALL_PAID, None, ["Gross", "Net"]),
    "square": (SQUARE, ALL, PRODUCTS, ["Net Sales", "Gross Sales"]),
    "etsy": (ETSY, ALL, None, ["Order Value", "Order Total", "Order Net"]),
    "amazon": (AMAZON, ALL, [name.upper() for name in PRODUCTS], None),
    "magento": (MAGENTO, ALL_PAID, None, None),
    "xero": (XERO, ALL_PAID, PRODUCTS, ...),
    "hubspot": (HUBSPOT_DEALS, ALL_PAID, None, None),
    "zoho": (ZOHO_DEALS, ALL_PAID, None, None),
    "salesforce": (SALESFORCE_REPORT, ALL_PAID, None, ...),
}


@pytest.mark.parametrize("name", LOGS)
def test_logs(read, name):
    """The rivals are the column that was taken and those named beside it; `...` is any."""
    text, totals, products, rivals = LOGS[name]
    table = read(text)
    assert counted(table) == pytest.approx(totals)
    found = purchases(table)
    assert found.lines.amount.sum() == pytest.approx(totals[2])
    assert (None if found.paths is None else found.paths.to_series().to_list()) == products
    assert rivals is ... or warned(table).get("rival_columns") == rivals


def test_what_the_shop_itself_pays_is_a_refund_or_nobodys(read):
    paid = "05/20/2024,,,,{0},Completed,USD,-{1},0,,shop@example.com,{2},X{1},,,,Debit\n"
    refund = paid.format("Payment Refund", 2, "buyer1@example.com")
    table = read(PAYPAL + refund + paid.format("General Withdrawal", 300, ""))
    assert counted(table) == pytest.approx((*ALL_PAID[:2], PAID_SALES - 2))
    assert counted(read(PAYPAL + paid.format("General Withdrawal", 300, ""))) == pytest.approx(
        ALL_PAID
    )


def test_an_orders_discount_is_shared_by_its_lines(read):
    order = next(it for it in PAID if it.number % 10 == 1 and len(it.items) > 1)
    theirs = (f"buyer{order.buyer}@example.com", str(order.day))
    full, net = (
        [line[2] for line in bought(purchases(read(shopify(it)))) if line[:2] == theirs]
        for it in ("0", "n % 2")
    )
    assert net == pytest.approx([it * (1 - 1 / order.worth) for it in full], abs=0.01)


TABLES = {
    "shopify": (
        "Customer ID,First Name,Last Name,Email,Accepts Email Marketing,Default Address Company,"
        "Default Address Address1,Default Address Address2,Default Address City,"
        "Default Address Province Code,Default Address Country Code,Default Address Zip,"
        "Default Address Phone,Phone,Accepts SMS Marketing,Total Spent,Total Orders,Note,"
        "Tax Exempt,Tags",
        "'70{i}1,Ann{x},Lee{x},a{i}@example.com,{yes},,{i} High St,,Leeds,,GB,9{i}210,,"
        "'+1555010{i}99,no,{i}9.50,{k},,no,",
        {"Customer ID": "customer_id"},
        ["Accepts Email Marketing", "Total Spent", "Total Orders"],
    ),
    "woocommerce": (
        "Name,Username,Last Active,Sign Up,Email,Orders,Total Spend,AOV,Country / Region,City,"
        "Region,Postal Code",
        "Ann {x},{user},2024-01-{d}T04:40:00,,a{i}@example.com,{k},{i}9.08,4{k}.38,CA,,,1{i}007",
        {"Email": "customer_id"},
        ["Last Active", "Orders", "Total Spend", "AOV"],
    ),
    "stripe subscriptions": (
        "id,Customer ID,Customer Email,Customer Name,Plan,Quantity,Interval,Amount,Currency,Status,"
        "Created (UTC)",
        "sub_{i},cus_{i},a{i}@example.com,Ann {x},plan{k},{k},month,{k}9.00,usd,{status},"
        "2024-01-1{k} 10:00",
        {"Customer ID": "customer_id", "Status": "churn"},
        ["Plan", "Quantity", "Amount", "Created (UTC)"],
    ),
    "hubspot": (
        "Record ID,First Name,Last Name,Email,Phone Number,Contact owner,Lead Status,Create Date,"
        "Total Revenue,Associated Company IDs",
        "5{i}01,Ann{x},Lee{x},a{i}@example.com,(555) 010-{i:04},Rep {k},lead{k},2024-01-{d} 10:00,"
        "{i}0,90000000{d}",
        {"Record ID": "customer_id"},
        ["Contact owner", "Lead Status", "Create Date", "Total Revenue"],
    ),
    "salesforce": (
        "Id,Name,OwnerId,Industry,AnnualRevenue,BillingStreet,CreatedDate,MRR__c,Churned__c",
        "0015g0{i}AAB,Firm {x},005{k}A,trade{k},{i}7000,{i} High St,"
        "2024-01-{d}T10:00:00Z,{i}5,{yes}",
        {"Id": "customer_id", "MRR__c": "value", "Churned__c": "churn"},
        ["OwnerId", "Industry", "AnnualRevenue", "CreatedDate", "MRR__c"],
    ),
    "kaggle bank": (
        "RowNumber,CustomerId,Surname,CreditScore,NumOfProducts,IsActiveMember,Exited",
        "{i},156{i}02,Lee{x},6{i},{k},{bit},{bit}",
        {"CustomerId": "customer_id", "Exited": "churn"},
        ["CreditScore", "NumOfProducts", "IsActiveMember"],
    ),
    "kaggle retail": (
        "Customer ID,Age,Item Purchased,Category,Purchase Amount (USD),Last Purchase Date",
        "{i},2{k},item{k},kind{bit},{i}3,2024-01-{d}",
        {"Customer ID": "customer_id"},
        ["Age", "Item Purchased", "Category", "Purchase Amount (USD)", "Last Purchase Date"],
    ),
    "unusual names": (
        "wer,alter,tarif",
        "K-{i}7,3{k},t{bit}",
        {"wer": "customer_id"},
        ["alter", "tarif"],
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(read, name):
    header, row, parts, features = TABLES[name]
    rows = [
        row.format(
            i=i,
            k=i % 3 + 1,
            d=i % 15 + 10,
            x=chr(97 + i),
            bit=i % 2,
            user=f"ann{i}" if i % 4 else "",
            yes=["yes", "no"][i % 2],
            status=["active", "canceled", "past_due"][i % 3],
        )
        for i in range(1, 25)
    ]
    table = read("\n".join([header, *rows]))
    assert {name: role for name, role in roles(table).items() if role != "feature"} == parts
    assert customers(table).features.columns == features
