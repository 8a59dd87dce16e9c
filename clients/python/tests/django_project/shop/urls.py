from django.urls import path

from shop.views import pay

urlpatterns = [path("pay/<int:order_id>", pay)]
