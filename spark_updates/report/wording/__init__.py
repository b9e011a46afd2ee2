"""Every sentence of blame's answer, made from its typed reasons and notices."""
