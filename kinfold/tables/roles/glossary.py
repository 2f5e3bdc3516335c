"""The words of German, French, Spanish, Portuguese, Italian and Dutch exports, in English."""

import re

# Lower case and without accents. Words that link two others stand for nothing.
_FOREIGN = {
    "": "de du do da del della di d la",
    "customer": "kunde kunden kd klant client cliente",
    "member": "mitglied abonne adherent socio suscriptor assinante",
    "id": "identifiant identificador identificativo",
    "number": "nummer nr numero nro",
    "code": "codigo codice cod",
    "name": "nom nombre nome naam bezeichnung libelle",
    "surname": "nachname apellido apellidos sobrenome cognome achternaam",
    "first name": "vorname prenom voornaam",
    "phone": "telefon telefono telefone telefoon celular",
    "postcode": "plz postleitzahl cep",
    "birth": "geburt naissance nacimiento nascimento nascita geboorte",
    "order": "bestell bestellung bestel bestelling auftrag commande pedido ordine",
    "invoice": "rechnung beleg facture factura fatura fattura factuur",
    "sale": "verkauf vente ventes venta ventas venda vendas vendita verkoop",
    "purchase": "kauf einkauf achat compra acquisto aankoop",
    "payment": "zahlung paiement pago pagamento betaling",
    "transaction": "transaktion transaccion transacao transazione transactie",
    "delivery": "liefer versand livraison entrega envio consegna lever",
    "date": "datum fecha",
    "product": "artikel produkt article produit articulo producto artigo produto articolo prodotto",
    "description": "beschreibung designation descripcion descricao descrizione omschrijving",
    "family": "warengruppe famille familia famiglia",
    "category": "kategorie categorie categoria",
    "subcategory": "unterkategorie subcategoria sottocategoria",
    "sub": "sous",
    "quantity": "menge anzahl quantite qte cantidad unidades quantidade qtd qtde quantita aantal",
    "price": "preis prix precio preco prezzo prijs",
    "unit": "einzel stuck unitaire unitario",
    "amount": "betrag umsatz montant importe monto valor importo bedrag",
    "value": "wert",
    "total": "gesamt summe totale totaal",
    "net": "netto neto ht",
    "gross": "brutto bruto ttc",
    "discount": "rabatt remise descuento desconto sconto korting",
    "currency": "wahrung waehrung devise moneda moeda valuta",
    "monthly": "monat monatlicher mensuel mensuelle mensual mensal mensile",
    "fee": "beitrag gebuhr cuota canone",
    "monthly fee": "mensualite mensualidad mensalidade",
    "status": "statut etat estado situacion situacao stato",
    "active": "aktiv actif activo activa ativo ativa attivo actief",
    "inactive": "inaktiv inactif inactivo inactiva inativo inativa inattivo inactief",
    "renewed": "verlangert renouvele renovado renovou rinnovato",
    "start": "beginn eintritt eintritts anfang debut inicio alta inizio",
    "end": "ende austritt austritts fin fim einde",
    "signup": "anmeldung anmelde inscription inscripcion inscricao iscrizione adhesion",
    "contract": "vertrag contrat contrato contratto",
    "subscription": "abo abonnement suscripcion assinatura abbonamento",
    "month": "mois mes mese maand",
    "churn": "abwanderung abgewandert abandono evasao abbandono",
    "cancelled": "gekundigt gekuendigt kundigung kuendigung storniert resilie resiliation annule "
    "annulee baja cancelado cancelada cancelacion cancelamento cancelou anulado anulada disdetta "
    "annullato opgezegd geannuleerd",
}
_ENGLISH = {word: english for english, words in _FOREIGN.items() for word in words.split()}
# English words that German and Dutch join to their own, as in Kundenname and Orderdatum.
_SHARED = ("id", "name", "code", "status", "order", "product")
_STEM = "|".join(word for word in (*_ENGLISH, *_SHARED) if len(word) > 2 or word in ("id", "nr"))
_COMPOUND = re.compile(f"({_STEM})[ns]?({_STEM})")


def in_english(words: str) -> str:
    """`fecha de venta` gives `date sale`, and `kundennummer` gives `customer number`."""
    parts: list[str] = []
    for word in words.split():
        compound = word not in _ENGLISH and _COMPOUND.fullmatch(word)
        parts += compound.groups() if compound else [word]
    if not any(_ENGLISH.get(part) for part in parts):
        return words
    # Only beside a foreign word is "data" a date.
    english = ("date" if part == "data" else _ENGLISH.get(part, part) for part in parts)
    return " ".join(filter(None, english))
