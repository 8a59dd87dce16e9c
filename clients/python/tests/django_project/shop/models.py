from django.db import models


class Order(models.Model):
    is_paid = models.BooleanField(default=False)

    def charge(self):
        Charge.objects.create(order=self)
        self.is_paid = True
        self.save()


class Charge(models.Model):
    order = models.ForeignKey(Order, on_delete=models.CASCADE)
