"""A Django site whose page of orders makes one more query for each order. It also calls a service that may hang."""

import os
import socket

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import models
from django.http import HttpResponse
from django.urls import path

DATABASE = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "shop", "HOST": os.getcwd()}
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="-",
    DATABASES={"default": {**DATABASE, "CONN_MAX_AGE": None}},
)
django.setup()


class Customer(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label = "shop"


def recent_orders():
    return list(Order.objects.order_by("-id")[:200])


def name_of_customer(order):
    return order.customer.name


def list_orders(request):
    return HttpResponse("".join(map(name_of_customer, recent_orders())))


def ask(question):
    with socket.socket(socket.AF_UNIX) as others:
        others.connect("others")
        others.sendall(question)
        return others.recv(1)


def check_stock(request):
    return ask(b"s")


def charge_card(request):
    return ask(request.GET["card"].encode())


def pay(request):
    return HttpResponse(check_stock(request) + charge_card(request))


urlpatterns = [path("", list_orders), path("pay", pay)]
application = get_wsgi_application()
