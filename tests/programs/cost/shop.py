"""A Django site with the usual middleware, whose one view renders an order."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="unused",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
)
application = get_wsgi_application()
PAGE = Engine().from_string(
    "<html>{% for line in lines %}<li>{{ line.sku|upper }} {{ line.price|floatformat:2 }}"
    "{% if line.tags %} {{ line.tags|join:', ' }}{% endif %}</li>{% endfor %}</html>"
)


def order(request):
    lines = [{"sku": f"sku-{i}", "price": i * 1.5, "tags": ["a", str(i)]} for i in range(20)]
    return HttpResponse(PAGE.render(Context({"lines": lines})))


urlpatterns = [path("", order)]
